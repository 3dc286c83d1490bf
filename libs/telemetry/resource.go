package telemetry

import (
	"context"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
)

// describe names a service, with what OTEL_RESOURCE_ATTRIBUTES adds. One environment may serve all
// five services, so OTEL_SERVICE_NAME names the installation and is put in front of each.
func describe(ctx context.Context, service string, log *slog.Logger) *resource.Resource {
	given, err := resource.New(ctx, resource.WithFromEnv())
	if err != nil {
		log.Warn("ignoring a part of OTEL_RESOURCE_ATTRIBUTES, which takes key=value,key=value", "error", err)
	}
	if name, _ := given.Set().Value("service.name"); strings.HasSuffix(name.AsString(), service) {
		service = name.AsString()
	} else if name.AsString() != "" {
		service = name.AsString() + "-" + service
	}
	// The last value of a key wins.
	attributes := append([]attribute.KeyValue{attribute.String("service.namespace", "tidemark")}, given.Attributes()...)
	return resource.NewSchemaless(append(attributes, attribute.String("service.name", service))...)
}
