// Command scheduler-core runs that service alone.
package main

import (
	"github.com/tidemark-dev/tidemark/libs/service"
	core "github.com/tidemark-dev/tidemark/services/scheduler-core"
)

func main() { service.Main(core.Service()) }
