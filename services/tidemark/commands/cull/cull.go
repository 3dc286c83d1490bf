// Package cull is `tidemark cull`, the idle-culler for one hub and no cluster.
package cull

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
	"github.com/tidemark-dev/tidemark/services/idle-culler/passes"
)

// Command returns `tidemark cull`.
func Command() *cobra.Command {
	var flags cullFlags
	command := &cobra.Command{
		Use:   "cull",
		Short: "Stop a JupyterHub's idle servers, in place of jupyterhub-idle-culler",
		Long: "Stop a JupyterHub's idle servers, in place of jupyterhub-idle-culler. It needs no Kubernetes, NATS or Redis.\n\n" +
			"It takes that program's flags, with dashes or underscores, and its environment:\n" +
			"JUPYTERHUB_API_TOKEN, JUPYTERHUB_API_URL and JUPYTERHUB_REQUEST_TIMEOUT.\n\n" +
			"It keeps a server with a busy kernel or an open terminal, and one that it cannot see. To see them, the\n" +
			"token needs the scopes access:servers and tokens. With --keep-busy=0 it goes by the hub's word alone.",
		Example: "  JUPYTERHUB_API_TOKEN=... tidemark cull --url=http://127.0.0.1:8000/hub/api --timeout=3600 --dry-run --once",
		// The flags have more spellings than cobra takes.
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, arguments []string) error {
			options, err := flags.parse(command.Flags(), arguments)
			if errors.Is(err, pflag.ErrHelp) {
				return command.Help()
			}
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return cull(ctx, options, &flags, slog.New(slog.NewTextHandler(command.OutOrStdout(), &slog.HandlerOptions{Level: flags.level})))
		},
	}
	flags.add(command.Flags())
	return command
}

func cull(ctx context.Context, hubOptions jupyterhub.Options, flags *cullFlags, log *slog.Logger) error {
	hub, level := jupyterhub.New(hubOptions, log), slog.LevelInfo
	removal := culling.Removal{Users: flags.cullUsers, Admins: flags.cullAdmins, NamedServers: flags.removeNamed, Stock: true}
	options := passes.Options{
		Source: culling.NewSource(hubOptions.URL, hubOptions.CullPolicy, removal), Policy: hubOptions.CullPolicy, Platform: hub, Accounts: hub, Log: log,
		Emit: func(effects culling.Effects) {
			for _, announcement := range effects.Announcements {
				if idle, is := announcement.Data.(schemas.NotebookIdle); is {
					log.Debug(idle.Message, "user", idle.User, "server", idle.Server)
				}
			}
		},
		Summarize: func(summary culling.Summary) {
			if summary.Error == "" {
				log.Log(ctx, level, "checked the hub", "servers", summary.Servers, "activeUsers", summary.ActiveUsers, "unknown", summary.Unknown)
				level = slog.LevelDebug // once is enough to show that it works
			}
		},
	}
	options.Source.NeverWait()
	if flags.cullUsers {
		sparing, err := newSparing(hub, hubOptions.URL, flags.stateFile)
		if err != nil {
			return err
		}
		options.Platform, options.Accounts = sparing, sparing
	}
	runner := passes.New(options)
	if !flags.once {
		runner.Run(ctx)
		return nil
	}
	defer hub.Close()
	if err := runner.Pass(ctx); err != nil {
		return err
	}
	return runner.Failure()
}
