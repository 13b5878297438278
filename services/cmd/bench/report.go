package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"
)

// figure is one measurement. Its goal bounds the ratio if it has a baseline, and otherwise the value.
type figure struct {
	Row   string  `json:"row"`
	What  string  `json:"what"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
	// NoData means that What says why nothing was measured.
	NoData bool `json:"no_data,omitempty"`

	Against  string  `json:"against,omitempty"`
	Baseline float64 `json:"baseline,omitempty"`
	Ratio    float64 `json:"ratio,omitempty"`

	AtMost  float64 `json:"at_most,omitempty"`
	AtLeast float64 `json:"at_least,omitempty"`
	// Outcome is "met" or "missed", or empty if there is no goal.
	Outcome string `json:"outcome,omitempty"`

	Scale float64 `json:"scale"`
	// Load is the machine's load average as the row began.
	Load string `json:"load,omitempty"`
}

func (f *figure) checkGoal() {
	compared := f.Value
	if f.Against != "" {
		f.Ratio = f.Value / f.Baseline
		compared = f.Ratio
	}
	switch {
	case f.AtMost == 0 && f.AtLeast == 0:
	case compared >= f.AtLeast && (f.AtMost == 0 || compared <= f.AtMost):
		f.Outcome = "met"
	default:
		f.Outcome = "missed"
	}
}

type report struct {
	Machine string   `json:"machine"`
	Figures []figure `json:"figures"`
}

func loadReport(path string) (*report, error) {
	r := &report{Machine: machine()}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot add to %s (%w); remove it, or choose another file", path, err)
	}
	return r, nil
}

func (r *report) add(row string, scale float64, load string, figures []figure) {
	for _, f := range figures {
		f.Row, f.Scale, f.Load = row, scale, load
		f.checkGoal()
		r.Figures = append(r.Figures, f)
	}
}

func (r *report) save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

func (r *report) print(to io.Writer) error {
	fmt.Fprintln(to, r.Machine)
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROW\tWHAT\tFIGURE\tBASELINE\tRATIO\tGOAL\t\tLOAD")
	for _, f := range r.Figures {
		baseline, ratio, goal, goalUnit := "", "", "", " "+f.Unit
		if f.Against != "" {
			baseline, ratio, goalUnit = number(f.Baseline)+" ("+f.Against+")", number(f.Ratio)+"×", "×"
		}
		if f.AtMost > 0 && f.AtLeast > 0 {
			goal = fmt.Sprintf("%.3g to %.4g%s", f.AtLeast, f.AtMost, goalUnit)
		} else if f.AtMost > 0 {
			goal = fmt.Sprintf("≤ %.4g%s", f.AtMost, goalUnit)
		} else if f.AtLeast > 0 {
			goal = fmt.Sprintf("≥ %.3g%s", f.AtLeast, goalUnit)
		}
		value := number(f.Value) + " " + f.Unit
		if f.NoData {
			value = ""
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", f.Row, f.What, value, baseline, ratio, goal, f.Outcome, f.Load)
	}
	if len(r.Figures) > 0 && r.Figures[0].Scale != 1 {
		fmt.Fprintf(table, "At SCALE=%g. The goals are for SCALE=1.\n", r.Figures[0].Scale)
	}
	return table.Flush()
}

func number(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func machine() string {
	text := fmt.Sprintf("%s %s/%s, %d CPUs", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has it.
	for line := range strings.Lines(string(info)) {
		if name, model, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return text + ", " + strings.TrimSpace(model)
		}
	}
	return text
}

func loadAverage() string {
	text, _ := os.ReadFile("/proc/loadavg") // Only Linux has it.
	lastMinute, _, _ := strings.Cut(string(text), " ")
	return lastMinute
}
