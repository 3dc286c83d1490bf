// Command autoscale-signaler runs that service alone.
package main

import (
	"github.com/tidemark-dev/tidemark/libs/service"
	signaler "github.com/tidemark-dev/tidemark/services/autoscale-signaler"
)

func main() { service.Main(signaler.Service()) }
