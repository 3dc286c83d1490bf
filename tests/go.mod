module github.com/tidemark-dev/tidemark/tests

go 1.26.0
