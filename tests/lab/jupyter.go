package lab

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/websocket"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// setupToken is the lab's own. A server runs code as the developer, so no other local user may guess it.
var setupToken = rand.Text()

// HubPassword logs any user in to a hub of the lab.
var HubPassword = rand.Text()

// Jupyter is a Jupyter server, or a hub's API.
type Jupyter struct {
	// URL ends in a slash.
	URL   string
	token string
}

// As returns the same API for another token.
func (j Jupyter) As(token string) Jupyter { return Jupyter{j.URL, token} }

// At returns another API for the same token.
func (j Jupyter) At(url string) Jupyter { return Jupyter{url, j.token} }

// Call sends a request, and decodes the reply if there is somewhere to put it.
func (j Jupyter) Call(ctx context.Context, method, path string, into any) error {
	return j.Send(ctx, method, path, "", into)
}

// Send is Call with a body.
func (j Jupyter) Send(ctx context.Context, method, path, content string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, j.URL+path, strings.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "token "+j.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(body))
	}
	if err != nil || into == nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// Compute starts a cell that runs for long and prints nothing, and closes the tab.
func (j Jupyter) Compute(ctx context.Context) error {
	return j.open(ctx, "busy", func(tab *websocket.Conn) error { return execute(tab, "import time; time.sleep(600)") })
}

// ComputeUnseen does so too, but first looks at the kernel's usage, after which Jupyter lists it as idle.
func (j Jupyter) ComputeUnseen(ctx context.Context) error {
	return j.open(ctx, "idle", func(tab *websocket.Conn) error {
		return errors.Join(execute(tab, "import time; time.sleep(600)"), exchange(tab, "control", "usage_request", jsonMap{}, "usage_reply"))
	})
}

// Rest leaves a kernel that has run a cell.
func (j Jupyter) Rest(ctx context.Context) error {
	return j.open(ctx, "idle", func(tab *websocket.Conn) error { return execute(tab, "1") })
}

// open starts a kernel and uses it as a tab would, until Jupyter lists it in a state.
func (j Jupyter) open(ctx context.Context, state string, use func(tab *websocket.Conn) error) error {
	var kernel struct {
		ID    string
		State string `json:"execution_state"`
	}
	if err := j.Call(ctx, http.MethodPost, "api/kernels", &kernel); err != nil {
		return err
	}
	config, err := websocket.NewConfig("ws"+strings.TrimPrefix(j.URL, "http")+"api/kernels/"+kernel.ID+"/channels", j.URL)
	if err != nil {
		return err
	}
	config.Header.Set("Authorization", "token "+j.token)
	tab, err := config.DialContext(ctx)
	if err != nil {
		return err
	}
	defer tab.Close()
	if err := errors.Join(tab.SetDeadline(time.Now().Add(Patience)), use(tab)); err != nil {
		return err
	}
	return Until(ctx, func() error {
		if err := j.Call(ctx, http.MethodGet, "api/kernels/"+kernel.ID+"?no_track_activity=1", &kernel); err != nil || kernel.State == state {
			return err
		}
		return fmt.Errorf("the kernel is %s", kernel.State)
	})
}

func execute(tab *websocket.Conn, code string) error {
	return exchange(tab, "shell", "execute_request", jsonMap{"code": code, "silent": false}, "execute_input")
}

// exchange sends a message to a kernel, and reads on until one of the awaited type.
func exchange(tab *websocket.Conn, channel, kind string, content jsonMap, awaited string) error {
	err := websocket.JSON.Send(tab, jsonMap{
		"channel": channel, "parent_header": jsonMap{}, "metadata": jsonMap{}, "content": content,
		"header": jsonMap{"msg_id": kind, "msg_type": kind, "session": "lab", "username": "lab", "version": "5.3"},
	})
	var message struct {
		Type string `json:"msg_type"`
	}
	for err == nil && message.Type != awaited {
		err = websocket.JSON.Receive(tab, &message)
	}
	return err
}

// JupyterProcess is a hub or a single server. End it with Close: only then does it end its children.
type JupyterProcess struct {
	*Process
	Jupyter
	// Port is where it listens on loopback.
	Port  string
	homes string
}

// start runs a program of the installation, and waits until its API answers.
func (i Installation) start(ctx context.Context, dir, program, base, probe string, settings func(address, homes string) jsonMap) (*JupyterProcess, error) {
	address, err := loopback.FreeAddress()
	if err != nil {
		return nil, err
	}
	// A kernel's socket is below its home, and such a path must be short.
	homes, err := os.MkdirTemp("/tmp", "j")
	if err != nil {
		return nil, err
	}
	name := program + "-" + portOf(address)
	script := filepath.Join(dir, name+".py")
	p := &JupyterProcess{
		Process: NewProcess(dir, name, filepath.Join(i.bin, program), "--config", script),
		Jupyter: Jupyter{"http://" + address + base, setupToken}, Port: portOf(address), homes: homes,
	}
	p.Env = append(i.environment(), "HOME="+homes)
	text, err := json.Marshal(settings(address, homes))
	code := fmt.Appendf(nil, "import json\nc.merge(type(c)(json.loads(%q)))\n%s\n", text, i.Config)
	if err = errors.Join(err, os.WriteFile(script, code, 0o600)); err == nil {
		err = p.Start()
	}
	if err == nil {
		err = p.await(ctx, func() error { return p.Call(ctx, http.MethodGet, probe, nil) })
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close stops the program and removes its users' files.
func (p *JupyterProcess) Close() error { return errors.Join(p.Stop(), os.RemoveAll(p.homes)) }

// Restart stops the program and starts it again, with the files that it had.
func (p *JupyterProcess) Restart(ctx context.Context) error {
	if err := errors.Join(p.Stop(), p.Start()); err != nil {
		return err
	}
	return p.await(ctx, func() error { return p.Call(ctx, http.MethodGet, "", nil) })
}

// Home returns the folder that a hub's user works in.
func (p *JupyterProcess) Home(user string) string { return filepath.Join(p.homes, user) }

// StartNotebookServer starts a server as Kubeflow does: below the Notebook's path, and with no token.
func StartNotebookServer(ctx context.Context, dir, namespace, name string) (*JupyterProcess, error) {
	plain, err := installationOf(ctx, "jupyterhub")
	if err != nil {
		return nil, err
	}
	return plain.StartNotebookServer(ctx, dir, namespace, name)
}

// StartNotebookServer is like the function of that name.
func (i Installation) StartNotebookServer(ctx context.Context, dir, namespace, name string) (*JupyterProcess, error) {
	base := "/notebook/" + namespace + "/" + name + "/"
	return i.start(ctx, dir, "jupyter-server", base, "api/status", func(address, homes string) jsonMap {
		return jsonMap{
			"ServerApp": jsonMap{
				"ip": "127.0.0.1", "port": json.Number(portOf(address)), "port_retries": 0, "base_url": base,
				"allow_root": true, "root_dir": homes, "disable_check_xsrf": true,
			},
			"IdentityProvider": jsonMap{"token": ""}, "KernelManager": jsonMap{"transport": "ipc"},
		}
	})
}

// HubService is a service of a hub. It has a Token, or a Command that the hub runs.
type HubService struct {
	Name, Token     string
	Command, Scopes []string
}

// JupyterHub is a real hub whose servers are local processes, and which hears of activity within seconds.
type JupyterHub struct{ *JupyterProcess }

// StartJupyterHub starts a hub with these users, none of whom has a server yet.
func StartJupyterHub(ctx context.Context, dir string, users []string, services ...HubService) (JupyterHub, error) {
	plain, err := installationOf(ctx, "jupyterhub")
	if err != nil {
		return JupyterHub{}, err
	}
	return plain.StartJupyterHub(ctx, dir, users, services...)
}

// StartJupyterHub is like the function of that name.
func (i Installation) StartJupyterHub(ctx context.Context, dir string, users []string, services ...HubService) (JupyterHub, error) {
	internal, internalErr := loopback.FreeAddress()
	proxyAPI, proxyErr := loopback.FreeAddress()
	if err := errors.Join(internalErr, proxyErr); err != nil {
		return JupyterHub{}, err
	}
	var declared, roles []jsonMap
	for _, s := range append(services, HubService{Name: "setup", Token: setupToken, Scopes: []string{"admin:servers", "access:servers", "proxy"}}) {
		if s.Command != nil {
			declared = append(declared, jsonMap{"name": s.Name, "command": s.Command})
		} else {
			declared = append(declared, jsonMap{"name": s.Name, "api_token": s.Token})
		}
		roles = append(roles, jsonMap{"name": s.Name, "services": []string{s.Name}, "scopes": s.Scopes})
	}
	process, err := i.start(ctx, dir, "jupyterhub", "/hub/api/", "user", func(address, homes string) jsonMap {
		return jsonMap{
			"JupyterHub": jsonMap{
				"bind_url": "http://" + address, "hub_bind_url": "http://" + internal, "authenticator_class": "dummy", "spawner_class": "simple",
				"allow_named_servers": true, "last_activity_interval": 1, "activity_resolution": 1, "services": declared, "load_roles": roles,
			},
			"ConfigurableHTTPProxy": jsonMap{"api_url": "http://" + proxyAPI},
			"DummyAuthenticator":    jsonMap{"password": HubPassword},
			"Authenticator":         jsonMap{"allowed_users": users},
			"Spawner": jsonMap{
				"ip": "127.0.0.1", "args": []string{"--allow-root", "--KernelManager.transport=ipc"}, "http_timeout": int(Patience.Seconds()),
				"environment": jsonMap{"JUPYTERHUB_ACTIVITY_INTERVAL": "2"},
			},
			"SimpleLocalProcessSpawner": jsonMap{"home_dir_template": homes + "/{username}"},
		}
	})
	return JupyterHub{process}, err
}

// Spawn starts a user's server, and waits until it is ready.
func (h JupyterHub) Spawn(ctx context.Context, user string) error {
	if err := h.Call(ctx, http.MethodPost, "users/"+url.PathEscape(user)+"/server", nil); err != nil {
		return err
	}
	return Until(ctx, func() error {
		if ready, err := h.Runs(ctx, user); ready || err != nil {
			return err
		}
		return fmt.Errorf("the server of %s is not ready", user)
	})
}

// Runs reports whether a user's server is ready.
func (h JupyterHub) Runs(ctx context.Context, user string) (bool, error) {
	var model struct {
		Servers map[string]struct{ Ready bool }
	}
	err := h.Call(ctx, http.MethodGet, "users/"+url.PathEscape(user), &model)
	return model.Servers[""].Ready, err
}

// Server returns a user's server as their browser reaches it, through the proxy.
func (h JupyterHub) Server(user string) Jupyter {
	return Jupyter{strings.TrimSuffix(h.URL, "hub/api/") + "user/" + url.PathEscape(user) + "/", setupToken}
}

// PortOf returns where a user's server itself listens on loopback.
func (h JupyterHub) PortOf(ctx context.Context, user string) (string, error) {
	var routes map[string]struct{ Target string }
	err := h.Call(ctx, http.MethodGet, "proxy", &routes)
	return portOf(strings.TrimPrefix(routes["/user/"+url.PathEscape(user)+"/"].Target, "http://")), err
}

type jsonMap = map[string]any
