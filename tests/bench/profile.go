package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
)

var profiles = flag.String("profiles", "", "a directory for Tidemark's CPU profiles during throughput, and heap profiles during restart")

// profile saves a page under /debug/pprof of each of Tidemark's processes, if asked to.
func (r *run) profile(ctx context.Context, name, page string) error {
	if *profiles == "" {
		return nil
	}
	failures := make([]error, len(r.services))
	var fetching sync.WaitGroup
	for i, service := range r.services {
		fetching.Go(func() {
			failures[i] = download(ctx, service.URL+"/debug/pprof/"+page, filepath.Join(*profiles, service.Name+"."+name+".pprof"))
		})
	}
	fetching.Wait()
	return errors.Join(failures...)
}

func download(ctx context.Context, url, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return errors.Join(err, os.WriteFile(path, body, 0o600))
}
