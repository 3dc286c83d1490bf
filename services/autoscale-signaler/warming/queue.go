package warming

import (
	"fmt"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// ResolveQueue returns the full path of the queue that is to bound some seats, given in any case and with
// or without "root.". A queue that no pod could be in is an error, since it would bound nothing.
func ResolveQueue(partition *config.Partition, name string, isNamespace func(string) bool) (string, error) {
	if name == "" {
		return "", nil
	}
	path := queuepath.Full(name)
	if queuepath.AreNames(path) && partition.MayGive(path, config.Tags{IsNamespace: isNamespace, ParentQueue: config.AnyPath}) {
		return path, nil
	}
	return "", fmt.Errorf("queue %s is not in %s, and no placement rule leads to it", wording.Quote(path), config.QueuesFile)
}
