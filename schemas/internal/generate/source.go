package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// source is what reflection cannot see of the package schemas.
type source struct {
	// comments is keyed by "Type" and by "Type.Field".
	comments map[string]string
	// constants lists the known values of each string type.
	constants map[string][]constant
	// payloads names the types that implement schemas.Data.
	payloads []string
}

type constant struct{ name, value, comment string }

func readSource(dir string) (*source, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	s := &source{comments: map[string]string{}, constants: map[string][]constant{}}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			s.declare(declaration)
		}
	}
	return s, nil
}

func (s *source) declare(declaration ast.Decl) {
	switch declaration := declaration.(type) {
	case *ast.FuncDecl:
		if declaration.Recv != nil && declaration.Name.Name == "EventName" {
			if receiver, named := declaration.Recv.List[0].Type.(*ast.Ident); named {
				s.payloads = append(s.payloads, receiver.Name)
			}
		}
	case *ast.GenDecl:
		for _, spec := range declaration.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				s.declareType(spec, declaration.Doc)
			case *ast.ValueSpec:
				s.declareConstant(spec)
			}
		}
	}
}

func (s *source) declareType(spec *ast.TypeSpec, doc *ast.CommentGroup) {
	s.comments[spec.Name.Name] = oneLine(doc)
	if structure, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				s.comments[spec.Name.Name+"."+name.Name] = oneLine(field.Doc)
			}
		}
	}
}

func (s *source) declareConstant(spec *ast.ValueSpec) {
	kind, typed := spec.Type.(*ast.Ident)
	if !typed || len(spec.Values) != 1 {
		return
	}
	if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
		if value, err := strconv.Unquote(literal.Value); err == nil {
			s.constants[kind.Name] = append(s.constants[kind.Name], constant{spec.Names[0].Name, value, oneLine(spec.Doc)})
		}
	}
}

func oneLine(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }
