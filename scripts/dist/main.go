// Command dist builds a release: an archive for each platform, one image for the Linux ones, the chart, and their checksums.
//
//	go run ./scripts/dist -version 1.2.3 linux/amd64 darwin/arm64
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sandwatch/sandwatch/scripts/oci"
)

const mainPackage = "github.com/sandwatch/sandwatch/services/cmd/sandwatch"

// Helm needs a semantic version, and an image's tag cannot hold its "+".
var semantic = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the release's version")
	out := flag.String("out", "dist", "the directory to write to")
	onlyLicences := flag.Bool("licences", false, "write only the licences of a binary for this platform")
	flag.Parse()
	var err error
	if *onlyLicences {
		err = writeLicences(*out)
	} else {
		err = (&release{version: strings.TrimPrefix(*version, "v"), out: *out}).build(flag.Args())
	}
	if err != nil {
		log.Fatal(err)
	}
}

type release struct {
	version, out string
	checksums    bytes.Buffer
}

func (r *release) build(platforms []string) error {
	if !semantic.MatchString(r.version) {
		return fmt.Errorf("the version is %q: give one such as VERSION=1.2.3", r.version)
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	if err := r.packageChart(); err != nil {
		return err
	}
	var images []oci.Image
	for _, platform := range platforms {
		system, architecture, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("%q is not a platform: give one such as linux/amd64", platform)
		}
		binary, err := r.compile(system, architecture)
		if err != nil {
			return fmt.Errorf("build for %s: %w", platform, err)
		}
		terms, err := licences(system, architecture)
		if err != nil {
			return err
		}
		extension, archive, err := pack(system, binary, terms)
		if err != nil {
			return err
		}
		if err := r.write(fmt.Sprintf("sandwatch_%s_%s_%s%s", r.version, system, architecture, extension), archive); err != nil {
			return err
		}
		if system == "linux" {
			images = append(images, image(architecture, binary, terms))
		}
	}
	if len(images) > 0 {
		var archive bytes.Buffer
		if err := oci.WriteArchive(&archive, "docker.io/library/sandwatch:"+r.version, images...); err != nil {
			return err
		}
		if err := r.write("sandwatch_"+r.version+"_image.tar", archive.Bytes()); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), r.checksums.Bytes(), 0o644)
}

func goFor(system, architecture string, args ...string) *exec.Cmd {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS="+system, "GOARCH="+architecture)
	command.Stderr = os.Stderr
	return command
}

// compile uses the Dockerfile's flags, so that the two share a build cache.
func (r *release) compile(system, architecture string) ([]byte, error) {
	path := filepath.Join(r.out, "sandwatch.partial")
	command := goFor(system, architecture, "build", "-trimpath", "-o", path,
		"-ldflags", "-s -w -X github.com/sandwatch/sandwatch/services/internal/cli.version=v"+r.version, mainPackage)
	if err := command.Run(); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(path)
	return binary, errors.Join(err, os.Remove(path))
}

func (r *release) packageChart() error {
	command := exec.Command("bash", "scripts/program.sh", "helm", "package", "deploy/helm/sandwatch",
		"--version", r.version, "--app-version", r.version, "--destination", r.out)
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("package the chart: %w", err)
	}
	name := "sandwatch-" + r.version + ".tgz"
	chart, err := os.ReadFile(filepath.Join(r.out, name))
	if err != nil {
		return err
	}
	return r.write(name, chart)
}

func (r *release) write(name string, content []byte) error {
	log.Printf("%s (%.1f MB)", filepath.Join(r.out, name), float64(len(content))/1e6)
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(content), name)
	return os.WriteFile(filepath.Join(r.out, name), content, 0o644)
}
