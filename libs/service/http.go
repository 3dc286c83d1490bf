package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Serve answers on Listen until work returns. Work's context also ends if the listener fails.
func (o *Options) Serve(ctx context.Context, handler http.Handler, work func(context.Context)) error {
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	o.Log.Info("started", "version", Version(), "listen", listener.Addr().String())
	if err := serveHTTP(ctx, listener, handler, o.Log, work); err != nil {
		return fmt.Errorf("serving %s: %w", o.Listen, err)
	}
	o.Log.Info("stopped")
	return nil
}

// clientTimeout is how long a client may take to send a request, to take the next part of an answer, or to ask again.
// There is no limit on a whole answer, since a profile or a stream takes as long as it was asked to.
const clientTimeout = 10 * time.Second

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger, work func(context.Context)) error {
	server := &http.Server{
		Handler: markServed(handler), ConnContext: withClient, ReadTimeout: clientTimeout, IdleTimeout: clientTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(&clients{Listener: listener})
		stop()
	}()
	work(ctx)
	_ = server.Close()
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
