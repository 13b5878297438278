package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"io/fs"
	"testing/fstest"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/sandwatch/sandwatch/scripts/oci"
)

// zipEpoch is the earliest time that a zip file can hold. A fixed one keeps releases reproducible.
var zipEpoch = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

// pack makes the kind of archive that a system opens with no extra tool.
func pack(system string, binary []byte, terms []oci.File) (extension string, archive []byte, err error) {
	var buffer bytes.Buffer
	if system == "windows" {
		writer := zip.NewWriter(&buffer)
		files := fstest.MapFS{"sandwatch.exe": {Data: binary, Mode: 0o755, ModTime: zipEpoch}}
		for _, file := range terms {
			files[file.Name] = &fstest.MapFile{Data: file.Content, Mode: file.Mode, ModTime: zipEpoch}
		}
		err = errors.Join(writer.AddFS(files), writer.Close())
		return ".zip", buffer.Bytes(), err
	}
	writer := gzip.NewWriter(&buffer)
	files := append([]oci.File{{Name: "sandwatch", Mode: 0o755, Content: binary}}, terms...)
	err = errors.Join(oci.Tar(writer, files), writer.Close())
	return ".tar.gz", buffer.Bytes(), err
}

// image is the Dockerfile's last stage.
func image(architecture string, binary []byte, terms []oci.File) oci.Image {
	return oci.Image{
		Architecture: architecture,
		Config: oci.Config{
			User: "65532:65532", Entrypoint: []string{"/sandwatch"}, ExposedPorts: map[string]struct{}{"7700/tcp": {}},
			Env: []string{"PATH=/", "HOME=/tmp", "XDG_DATA_HOME=/data", "SANDWATCH_IN_CONTAINER=true"},
		},
		Files: append([]oci.File{
			{Name: "sandwatch", Mode: 0o755, Content: binary},
			{Name: "tmp/", Mode: fs.ModeSticky | 0o777}, {Name: "data/", Mode: fs.ModeSticky | 0o777},
			{Name: "etc/", Mode: 0o755}, {Name: "etc/ssl/", Mode: 0o755}, {Name: "etc/ssl/certs/", Mode: 0o755},
			{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Content: publicRoots()},
		}, terms...),
	}
}

// publicRoots are Mozilla's. The building machine's own could include a company's.
func publicRoots() (roots []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot express a constraint.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
