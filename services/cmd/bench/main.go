// Command bench measures Sandwatch beside its baselines. `make bench` runs it; docs/performance.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

// row is one experiment, which gives one or more figures.
type row struct {
	name    string
	measure func(context.Context, *run) ([]figure, error)
	// cluster rows run inside the lab. The others run before it is started, so that it takes nothing from them.
	cluster bool
	// sharesFleet rows use the deployment that the first of them fills.
	sharesFleet bool
	// long rows run only when they are asked for.
	long bool
}

var rows = []row{
	{name: "throughput", measure: throughput, sharesFleet: true},
	{name: "queries", measure: queries, sharesFleet: true},
	{name: "gateway", measure: gatewayFootprint, sharesFleet: true},
	{name: "exports", measure: fleetHistory, sharesFleet: true},
	{name: "rebuild", measure: rebuild, sharesFleet: true},
	{name: "rebuild-memory", measure: rebuildMemory, sharesFleet: true},
	{name: "histories", measure: longHistory},
	{name: "deleted", measure: deletedSandboxes},
	{name: "report", measure: dayReport},
	{name: "watches", measure: watches},
	{name: "fit", measure: fitTime},
	{name: "estimate", measure: estimates},
	{name: "start", measure: ordinaryStart},
	{name: "burst", measure: burst},
	{name: "quiet", measure: quiet},
	{name: "notices", measure: notices},
	{name: "replicas", measure: threeReplicas},
	{name: "sync", measure: syncAlways},
	{name: "latency", measure: latency, cluster: true},
	{name: "cli", measure: cliTime, cluster: true},
	{name: "check", measure: checkTime, cluster: true},
	{name: "check-nodes", measure: checkOnManyNodes, cluster: true},
	{name: "noisy", measure: noisyTenant, cluster: true},
	{name: "informer", measure: informerMemory, cluster: true},
	{name: "churn", measure: churn, cluster: true, long: true},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func command(ctx context.Context) error {
	r := &run{}
	only := flag.String("only", "", "run the rows whose names match this regular expression")
	out := flag.String("out", "bin/bench.json", "add the figures to this file")
	cluster := flag.Bool("cluster", false, "run the rows that need the lab, in place of the others")
	list := flag.Bool("list", false, "name the rows that would run")
	table := flag.Bool("table", false, "print the file's figures")
	role := flag.String("child", "", "be a process that a row measures")
	flag.Float64Var(&r.scale, "scale", 1, "multiply every size and duration by this")
	flag.StringVar(&r.binary, "sandwatch", "bin/sandwatch", "the built binary")
	flag.StringVar(&r.profiles, "profiles", "", "write a CPU profile of each timed part to this directory")
	flag.StringVar(&r.trace, "trace", cmp.Or(os.Getenv("TRACE"), defaultTrace), "the waits that the estimate row replays")
	flag.Parse()
	if *role != "" {
		_, err := r.timed(fmt.Sprint(*role, "-", os.Getpid()), func() error { return runChild(ctx, *role, flag.Arg(0)) })
		return err
	}

	chosen, err := choose(*only, *cluster)
	if err != nil {
		return err
	}
	if !(r.scale >= 0.001 && r.scale <= 10) {
		return errors.New("SCALE must be from 0.001 to 10, such as 0.1")
	}
	if *list {
		for _, row := range chosen {
			fmt.Println(row.name)
		}
		return nil
	}
	results, err := loadReport(*out)
	if err != nil {
		return err
	}
	if *table {
		return results.print(os.Stdout)
	}
	if r.workload, err = newWorkload(); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp("", "sandwatch-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	defer r.dropFleet()

	var failures []error
	for _, row := range chosen {
		if !row.sharesFleet {
			r.dropFleet()
		}
		began, load := time.Now(), loadAverage()
		figures, err := row.measure(ctx, r)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", row.name, err))
			continue
		}
		fmt.Fprintf(os.Stderr, "measured %s in %s\n", row.name, time.Since(began).Round(time.Second))
		results.add(row.name, r.scale, load, figures)
		failures = append(failures, results.save(*out))
	}
	return errors.Join(failures...)
}

func choose(only string, cluster bool) ([]row, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("ONLY is not a regular expression (%w); try ONLY='fit|rebuild'", err)
	}
	var chosen []row
	var names []string
	matched := false
	for _, row := range rows {
		names = append(names, row.name)
		if pattern.MatchString(row.name) && (only != "" || !row.long) {
			if matched = true; row.cluster == cluster {
				chosen = append(chosen, row)
			}
		}
	}
	if !matched {
		return nil, fmt.Errorf("ONLY=%s matches no row; choose from %v", only, names)
	}
	return chosen, nil
}
