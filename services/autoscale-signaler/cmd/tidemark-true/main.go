// Command tidemark-true does nothing, successfully, in an image that may have no program that does.
// A placeholder runs it in each image that it pulls. Given a path, it copies itself there.
//
// Every seat holds a copy in memory, so it imports next to nothing.
package main

import "os"

func main() {
	if len(os.Args) < 2 {
		return
	}
	if err := copyTo(os.Args[1]); err != nil {
		_, _ = os.Stderr.WriteString("tidemark-true: " + err.Error() + "\n")
		os.Exit(1)
	}
}

func copyTo(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return os.WriteFile(path, program, 0o755)
}
