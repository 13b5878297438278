package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/sandwatch/sandwatch/scripts/oci"
)

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying)([.-].*)?$`)

// licences are the files that go beside a platform's binary.
func licences(system, architecture string) ([]oci.File, error) {
	own, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	others, err := notices(system, architecture)
	return []oci.File{{Name: "LICENSE", Mode: 0o644, Content: own}, {Name: "NOTICES", Mode: 0o644, Content: others}}, err
}

// writeLicences is for the Dockerfile, which builds the binary itself.
func writeLicences(dir string) error {
	files, err := licences(runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(dir, file.Name), file.Content, file.Mode); err != nil {
			return err
		}
	}
	return nil
}

// notices gathers the licences of the modules in a platform's binary, which nearly all ask to travel with it.
func notices(system, architecture string) ([]byte, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}`
	listed, err := goFor(system, architecture, "list", "-deps", "-f", format, mainPackage).Output()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	text.WriteString("Sandwatch includes these modules, and Go's standard library, whose licence is that of golang.org/x/sys.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		if module, dir, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			if err := addNotices(&text, module, dir); err != nil {
				return nil, err
			}
		}
	}
	return text.Bytes(), nil
}

func addNotices(text *bytes.Buffer, module, dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file os.DirEntry) bool { return file.IsDir() || !noticeName.MatchString(file.Name()) })
	if len(files) == 0 {
		return fmt.Errorf("%s has no licence file, so it cannot be released", module)
	}
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		fmt.Fprintf(text, "\n==== %s: %s\n\n%s", module, file.Name(), content)
	}
	return nil
}
