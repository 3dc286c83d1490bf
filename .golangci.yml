version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    depguard:
      rules:
        libs:
          files: ["**/libs/**", "**/schemas/**", "**/consumer/**"]
          deny:
            - pkg: github.com/tidemark-dev/tidemark/services
              desc: libs never imports services
        everywhere:
          deny:
            - pkg: k8s.io/kubernetes
              desc: use the staging modules
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
