// Command idle-culler runs that service alone.
package main

import (
	"github.com/tidemark-dev/tidemark/libs/service"
	culler "github.com/tidemark-dev/tidemark/services/idle-culler"
)

func main() { service.Main(culler.Service()) }
