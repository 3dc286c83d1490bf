package cull

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
)

const (
	hubTokenVariable = "JUPYTERHUB_API_TOKEN"
	// stockConfigFile is what jupyterhub-idle-culler loads without being told to.
	stockConfigFile = "idle_culler_config.py"
	maxSeconds      = 100 * 365 * 24 * 3600
	// unlimitedRequests stands for --concurrency=0.
	unlimitedRequests = 256
)

// refusedCullFlags are jupyterhub-idle-culler's flags that cannot be honoured, and why.
var refusedCullFlags = map[string]string{
	"config":            "it names a Python file; give its settings as flags",
	"config-file":       "it names a Python file; give its settings as flags",
	"generate-config":   "there is no configuration file; see --help for the flags",
	"cull-arbiter-hook": "it is Python code; the idle-culler service has overrides and exemptions",
}

type cullFlags struct {
	url, proxyURL, certificates, activity, logLevel, stateFile string
	timeout, every, maxAge, keepBusy                           seconds
	concurrency, pageSize, maxStops, keepRunning               int

	cullDefault, cullNamed, removeNamed, cullUsers, cullAdmins, ssl, dryRun, once bool

	level slog.Level
}

func (f *cullFlags) add(flags *pflag.FlagSet) {
	f.timeout = seconds(10 * time.Minute)
	flags.StringVar(&f.url, "url", "", "`URL` of the hub's API (default $JUPYTERHUB_API_URL)")
	flags.Var(&f.timeout, "timeout", "stop a server that is idle for this long")
	flags.Var(&f.every, "cull-every", "time between passes (default half of --timeout)")
	flags.Var(&f.maxAge, "max-age", "stop a server at this age, even if it is working")
	flags.IntVar(&f.concurrency, "concurrency", 10, "the most requests in flight; 0 allows 256")
	flags.IntVar(&f.pageSize, "api-page-size", 0, "users to a page (default 200)")
	flags.BoolVar(&f.cullDefault, "cull-default-servers", true, "apply --timeout to default servers")
	flags.BoolVar(&f.cullNamed, "cull-named-servers", true, "apply --timeout to named servers")
	flags.BoolVar(&f.removeNamed, "remove-named-servers", false, "delete a named server that was seen to be idle on stopping it, and with it its storage")
	flags.BoolVar(&f.cullUsers, "cull-users", false, "delete idle or over-age users who have no server running, and with them their storage")
	flags.BoolVar(&f.cullAdmins, "cull-admin-users", true, "let --cull-users delete admins too")
	flags.BoolVar(&f.ssl, "ssl-enabled", false, "use the hub's internal TLS")
	flags.StringVar(&f.certificates, "internal-certs-location", "internal-ssl", "`DIRECTORY` of the hub's internal certificates")

	flags.Var(&f.keepBusy, "keep-busy", "keep a server that is busy or cannot be seen only this long; 0 spares none (default no limit)")
	flags.StringVar(&f.activity, "activity", "hub", "hub, or kernels if an open tab alone is not activity")
	flags.StringVar(&f.proxyURL, "proxy-url", "", "`URL` of the hub's proxy, through which kernels are read (default the origin of --url)")
	flags.StringVar(&f.stateFile, "state-file", "tidemark-cull.json", "`FILE` in which --cull-users notes whom to keep because their work was cut short")
	flags.IntVar(&f.maxStops, "max-stops", 100, "the most servers to stop in one pass")
	flags.IntVar(&f.keepRunning, "keep-running", 3, "how often a user may put off the stop of one server from JupyterLab, by --timeout each time")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would be stopped or deleted, and do neither")
	flags.BoolVar(&f.once, "once", false, "make one pass and exit")
	flags.StringVar(&f.logLevel, "log-level", "info", "least `LEVEL` to log: debug, info, warning or error")
}

func (f *cullFlags) parse(flags *pflag.FlagSet, arguments []string) (options jupyterhub.Options, err error) {
	if err = setCullFlags(flags, arguments); err != nil {
		return options, err
	}
	if _, err := os.Stat(stockConfigFile); err == nil {
		return options, fmt.Errorf("%s is not supported, and may spare servers: give its settings as flags and remove it", stockConfigFile)
	}
	requestTimeout := seconds(time.Minute)
	if text := os.Getenv("JUPYTERHUB_REQUEST_TIMEOUT"); text != "" {
		if err := requestTimeout.Set(text); err != nil {
			return options, fmt.Errorf("JUPYTERHUB_REQUEST_TIMEOUT: %w", err)
		}
	}
	f.url = strings.TrimRight(strings.TrimSpace(cmp.Or(f.url, os.Getenv("JUPYTERHUB_API_URL"))), "/")
	f.proxyURL = cmp.Or(f.proxyURL, f.url)
	if err = f.check(); err != nil {
		return options, err
	}
	options = jupyterhub.Options{
		PageSize: f.pageSize, RequestTimeout: time.Duration(requestTimeout), SpareDefault: !f.cullDefault, SpareNamed: !f.cullNamed,
		Hub: config.Hub{
			URL: f.url, ProxyURL: f.proxyURL, TokenEnv: hubTokenVariable,
			CullPolicy: config.CullPolicy{
				Timeout: time.Duration(f.timeout), Every: max(time.Duration(cmp.Or(f.every, f.timeout/2)), 100*time.Millisecond),
				MaxAge: time.Duration(f.maxAge), Activity: config.Activity(f.activity),
				WarnBefore: 10 * time.Minute, KeepRunning: config.KeepRunning{Times: f.keepRunning},
				MaxStops: f.maxStops, Concurrency: cmp.Or(f.concurrency, unlimitedRequests), DryRun: f.dryRun,
			},
		},
	}
	if flags.Changed("keep-busy") {
		options.KeepBusy = new(time.Duration(f.keepBusy))
	}
	if f.ssl {
		options.CAFile = authorityIn(f.certificates)
		options.CertFile = filepath.Join(f.certificates, "hub-internal", "hub-internal.crt")
		options.KeyFile = filepath.Join(f.certificates, "hub-internal", "hub-internal.key")
	}
	return options, nil
}

// authorityIn prefers the bundle that has the servers' authority too. jupyterhub-idle-culler needs only the hub's, so that may be all there is.
func authorityIn(directory string) string {
	bundle, hubOnly := filepath.Join(directory, "hub-ca_trust.crt"), filepath.Join(directory, "hub-ca", "hub-ca.crt")
	for _, path := range []string{bundle, hubOnly} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return bundle
}

func (f *cullFlags) check() error {
	levels := map[string]slog.Level{
		"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
		"10": slog.LevelDebug, "20": slog.LevelInfo, "30": slog.LevelWarn, "40": slog.LevelError,
	}
	level, known := levels[strings.ToLower(f.logLevel)]
	f.level = level
	switch {
	case f.url == "":
		return errors.New("there is no hub to cull: give --url or set JUPYTERHUB_API_URL")
	case !isPlainURL(f.url):
		return errors.New("--url must be an http:// or https:// URL without credentials or query, such as http://127.0.0.1:8081/hub/api")
	case !isPlainURL(f.proxyURL):
		return errors.New("--proxy-url must be an http:// or https:// URL without credentials or query")
	case strings.TrimSpace(os.Getenv(hubTokenVariable)) == "":
		return errors.New("there is no API token: set " + hubTokenVariable)
	case time.Duration(f.timeout) < time.Second:
		return errors.New("--timeout must be at least 1 second")
	case f.concurrency < 0 || f.pageSize < 0:
		return errors.New("--concurrency and --api-page-size cannot be negative")
	case f.maxStops < 1:
		return errors.New("--max-stops must be at least 1")
	case f.keepRunning < 0:
		return errors.New("--keep-running cannot be negative")
	case f.activity != string(config.ActivityHub) && f.activity != string(config.ActivityKernels):
		return fmt.Errorf("--activity is %q: write hub or kernels", f.activity)
	case !known:
		return fmt.Errorf("--log-level is %q: write debug, info, warning or error", f.logLevel)
	}
	return nil
}

func isPlainURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" && parsed.User == nil && !strings.ContainsAny(text, "?#")
}

// setCullFlags reads the spellings of both Tornado and traitlets, on which releases 1 and 2 are built:
// --cull_users, -cull-users=True, --cull-users true and --IdleCuller.cull_users=1 are all the same.
func setCullFlags(flags *pflag.FlagSet, arguments []string) error {
	for i := 0; i < len(arguments); i++ {
		given, value, hasValue := strings.Cut(arguments[i], "=")
		if !strings.HasPrefix(given, "-") {
			return fmt.Errorf("argument %d is not a flag (see tidemark cull --help)", i+1)
		}
		name := strings.ReplaceAll(strings.TrimPrefix(strings.TrimLeft(given, "-"), "IdleCuller."), "_", "-")
		if name == "logging" {
			name = "log-level"
		}
		if name == "h" || name == "help" || name == "help-all" {
			return pflag.ErrHelp
		}
		if why, refused := refusedCullFlags[name]; refused {
			return fmt.Errorf("%s is not supported: %s", given, why)
		}
		flag := flags.Lookup(name)
		if flag == nil {
			return fmt.Errorf("%s is not supported (see tidemark cull --help)", given)
		}
		switch follows := i+1 < len(arguments) && !strings.HasPrefix(arguments[i+1], "-"); {
		case hasValue:
		case follows:
			i++
			value = arguments[i]
		case flag.NoOptDefVal != "":
			value = flag.NoOptDefVal
		default:
			return fmt.Errorf("%s needs a value", given)
		}
		if err := flag.Value.Set(strings.TrimSpace(value)); err != nil {
			wanted := map[string]string{"bool": "true or false", "int": "a whole number", "seconds": secondsWanted}
			return fmt.Errorf("%s is %q: write %s", given, value, wanted[flag.Value.Type()])
		}
		flag.Changed = true
	}
	return nil
}

// seconds is a flag that takes a number of seconds, or a duration.
type seconds time.Duration

const secondsWanted = "a number of seconds, or a duration such as 90m"

func (s *seconds) Set(text string) error {
	count, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if duration, durationErr := time.ParseDuration(text); durationErr == nil {
		count, err = duration.Seconds(), nil
	}
	if inRange := count >= 0 && count <= maxSeconds; err != nil || !inRange {
		return errors.New("write " + secondsWanted)
	}
	*s = seconds(count * float64(time.Second))
	return nil
}

func (s *seconds) String() string {
	return strconv.FormatFloat(time.Duration(*s).Seconds(), 'f', -1, 64)
}

func (*seconds) Type() string { return "seconds" }
