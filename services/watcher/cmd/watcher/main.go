// Command watcher publishes the cluster and the configuration to Tidemark's other services.
package main

import (
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/watcher"
)

func main() { service.Main(watcher.Service()) }
