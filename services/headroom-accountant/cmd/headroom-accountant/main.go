// Command headroom-accountant runs that service alone.
package main

import (
	"github.com/tidemark-dev/tidemark/libs/service"
	accountant "github.com/tidemark-dev/tidemark/services/headroom-accountant"
)

func main() { service.Main(accountant.Service()) }
