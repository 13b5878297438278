package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// oversizedPod fits no node, so every one is weighed, and advice is worked out.
func oversizedPod(namespace string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: checked, namespace: %s}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [none]}]}]
  containers: [{name: agent, image: %s, resources: {limits: {cpu: 2, memory: 900Gi}}}]
`, namespace, workloadImage)
}

func checkTime(ctx context.Context, r *run) ([]figure, error) {
	l, err := openLab(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer l.close(ctx)
	if _, err := l.runningPod(ctx, "described"); err != nil {
		return nil, err
	}
	url, stop, err := r.up(ctx, "--provision", "--provision-namespace", l.namespace)
	if err != nil {
		return nil, err
	}
	defer stop()
	file := filepath.Join(r.dir, "checked.yaml")
	if err := os.WriteFile(file, []byte(oversizedPod(l.namespace)), 0o600); err != nil {
		return nil, err
	}

	command := func(want string, args ...string) func() error {
		return func() error {
			// A check that needs action exits with 3, so only the output tells.
			output, _ := exec.CommandContext(ctx, r.binary, append([]string{"sandbox", "--gateway", url, "--workspace", l.namespace}, args...)...).CombinedOutput()
			if !bytes.Contains(output, []byte(want)) || bytes.Contains(output, []byte("no provisioner")) {
				return fmt.Errorf("sandbox %v did not say %q: %s", args, want, output)
			}
			return nil
		}
	}
	get := command("Sandbox ready", "get", "described")
	byFlags, byFile := command("It would not start", "check", "--from", workloadImage, "--memory", "900Gi"), command("It would not start", "check", "-f", file)
	if err := await(ctx, "the sandbox to show", func() (bool, error) { return errors.Join(get(), byFlags()) == nil, nil }); err != nil {
		return nil, err
	}
	var gets, flags, files samples
	for range r.size(50, 10) {
		if err := errors.Join(gets.time(get), flags.time(byFlags), files.time(byFile)); err != nil {
			return nil, err
		}
	}
	return []figure{
		{What: "sandbox check with a dry run, the whole process, median", Value: flags.millis(50), Unit: "ms", Against: "sandbox get", Baseline: gets.millis(50), AtMost: 2},
		{What: "sandbox check -f, the whole process, median", Value: files.millis(50), Unit: "ms", Against: "sandbox get", Baseline: gets.millis(50), AtMost: 2},
	}, nil
}

func checkOnManyNodes(ctx context.Context, r *run) ([]figure, error) {
	nodes := r.size(5000, 100)
	l, err := openLab(ctx, nodes)
	if err != nil {
		return nil, err
	}
	defer l.close(ctx)
	url, stop, err := r.up(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	gateway, err := client.New(url)
	if err != nil {
		return nil, err
	}
	var checks samples
	for range r.size(300, 30) {
		err := checks.time(func() error {
			sandbox, err := gateway.Check(ctx, &v1.CheckSandboxRequest{Manifest: oversizedPod(l.namespace)})
			if blockers := sandbox.GetBlockers(); err == nil && (len(blockers) == 0 || int(blockers[0].GetTotalNodes()) < nodes) {
				return fmt.Errorf("the check did not weigh %d nodes: %v", nodes, sandbox)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	what := fmt.Sprintf("CheckSandbox on %d nodes, ", nodes)
	return []figure{
		{What: what + "median", Value: checks.millis(50), Unit: "ms", AtMost: 100},
		{What: what + "p99", Value: checks.millis(99), Unit: "ms", AtMost: 100},
	}, nil
}
