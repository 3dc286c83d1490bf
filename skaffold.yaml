# skaffold run --default-repo REGISTRY    builds with ko and installs the chart
# skaffold dev --default-repo REGISTRY    also runs Jaeger, forwards ports, and rebuilds on a change
apiVersion: skaffold/v4beta14
kind: Config
metadata:
  name: tidemark
build:
  # ko makes an image for each binary.
  artifacts:
    - image: tidemark-watcher
      ko:
        main: ./services/watcher/cmd/watcher
        dependencies: &sources
          paths: [go.mod, go.sum, consumer, deploy/definitions.go, deploy/helm/tidemark/files/crds.yaml, libs, schemas, services]
    - image: tidemark-scheduler-core
      ko:
        main: ./services/scheduler-core/cmd/scheduler-core
        dependencies: *sources
    - image: tidemark-headroom-accountant
      ko:
        main: ./services/headroom-accountant/cmd/headroom-accountant
        dependencies: *sources
    - image: tidemark-autoscale-signaler
      ko:
        main: ./services/autoscale-signaler/cmd/autoscale-signaler
        dependencies: *sources
    - image: tidemark-idle-culler
      ko:
        main: ./services/idle-culler/cmd/idle-culler
        dependencies: *sources
    - image: tidemark-console
      ko:
        main: ./services/tidemark
        dependencies: *sources
    - image: tidemark-true
      ko:
        main: ./services/autoscale-signaler/cmd/tidemark-true
        dependencies: *sources
deploy:
  helm:
    releases:
      - name: tidemark
        chartPath: deploy/helm/tidemark
        namespace: tidemark-system
        createNamespace: true
        setValueTemplates:
          watcher.image: "{{.IMAGE_FULLY_QUALIFIED_tidemark_watcher}}"
          schedulerCore.image: "{{.IMAGE_FULLY_QUALIFIED_tidemark_scheduler_core}}"
          headroomAccountant.image: "{{.IMAGE_FULLY_QUALIFIED_tidemark_headroom_accountant}}"
          autoscaleSignaler.image: "{{.IMAGE_FULLY_QUALIFIED_tidemark_autoscale_signaler}}"
          idleCuller.image: "{{.IMAGE_FULLY_QUALIFIED_tidemark_idle_culler}}"
          console.image: "{{.IMAGE_FULLY_QUALIFIED_tidemark_console}}"
          placeholderInitImage: "{{.IMAGE_FULLY_QUALIFIED_tidemark_true}}"
profiles:
  - name: dev
    activation:
      - command: dev
    patches:
      - op: add
        path: /deploy/helm/releases/0/setValues
        value: {jaeger.enabled: "true", logLevel: debug}
    portForward:
      - {resourceType: service, resourceName: tidemark-console, namespace: tidemark-system, port: 8470, localPort: 8480}
      - {resourceType: service, resourceName: tidemark-jaeger, namespace: tidemark-system, port: 16686}
