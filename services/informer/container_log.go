package informer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	// The tail is far larger than what is kept, so that masking sees a whole private key.
	tailLines = 200
	tailBytes = 64 << 10
	// maxLogBytes is above the size at which the kubelet rotates a log. The API's limitBytes is no use here: it cuts off the end.
	maxLogBytes = 16 << 20
	// timestampSlack allows for a status's whole seconds, and for a runtime that stamps a line when it gets round to reading it.
	timestampSlack = 2 * time.Second
)

var (
	errLogGone     = errors.New("the kubelet no longer has that run's log")
	errLogTooLarge = fmt.Errorf("its last %d lines are over %d MiB", tailLines, maxLogBytes>>20)
)

// readOutput returns the end of what a run wrote, masked. The kubelet knows a run only as the current or the previous one,
// and may be ahead of the watch, so both are tried and the lines' times decide.
func (a *api) readOutput(ctx context.Context, run *failedRun) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	silent := false
	for _, previous := range []bool{run.Previous, !run.Previous} {
		tail, err := a.readLog(ctx, run, previous)
		switch {
		case errors.Is(err, errLogGone):
		case err != nil:
			return "", err
		case tail.first.IsZero():
			// This run wrote nothing, or the next one has not yet.
			silent = silent || previous == run.Previous
		case run.mayHaveWritten(tail):
			return observe.Output(tail.text), a.checkSamePod(ctx, run)
		}
	}
	if silent {
		return "", nil
	}
	return "", errLogGone
}

// mayHaveWritten is false for the lines of an earlier or a later run. A final run has no later one, however late a starved runtime stamped its lines.
func (r *failedRun) mayHaveWritten(tail logTail) bool {
	return tail.last.After(r.startedAt.Add(-timestampSlack)) && (r.Final || tail.first.Before(r.FinishedAt.AsTime().Add(timestampSlack)))
}

// checkSamePod guards against a name that has passed to another pod, because a log is asked for by name.
func (a *api) checkSamePod(ctx context.Context, run *failedRun) error {
	pod, err := a.find(ctx, observe.Pods, run.namespace(), run.subject.GetObject().GetName())
	if pod != nil && string(pod.GetUID()) != run.subject.GetObject().GetUid() {
		return errLogGone
	}
	return err
}

func (a *api) readLog(ctx context.Context, run *failedRun, previous bool) (logTail, error) {
	log, err := a.logs(ctx, run.namespace(), run.subject.GetObject().GetName(), &corev1.PodLogOptions{
		Container: run.Container, Previous: previous, Timestamps: true, TailLines: new(int64(tailLines)),
	})
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return logTail{}, errLogGone
	}
	if err != nil {
		return logTail{}, err
	}
	defer func() { _ = log.Close() }()
	return readTail(log)
}

// logTail is the end of a log without its timestamps. It is zero for an empty log.
type logTail struct {
	text        string
	first, last time.Time
}

// readTail reads a log that has timestamps to its end, and keeps about tailBytes of it. A line without
// a timestamp is the kubelet's own, such as "unable to retrieve container logs", which comes with status 200.
func readTail(log io.Reader) (logTail, error) {
	var (
		tail             logTail
		kept             []byte
		size             int
		cut, inLine, own bool
	)
	for lines := bufio.NewReader(log); ; {
		piece, err := lines.ReadSlice('\n')
		if size += len(piece); size > maxLogBytes {
			return logTail{}, errLogTooLarge
		}
		if !inLine {
			stamp, rest, _ := bytes.Cut(piece, []byte(" "))
			at, err := time.Parse(time.RFC3339Nano, string(stamp))
			if own = err == nil; own {
				piece, tail.first, tail.last = rest, cmp.Or(tail.first, at), at
			}
		}
		if own {
			kept = append(kept, piece...)
		}
		if len(kept) > 2*tailBytes {
			kept, cut = append(kept[:0], kept[len(kept)-tailBytes:]...), true
		}
		if inLine = errors.Is(err, bufio.ErrBufferFull); errors.Is(err, io.EOF) {
			break
		} else if err != nil && !inLine {
			return logTail{}, err
		}
	}
	if size > 0 && tail.first.IsZero() {
		return logTail{}, errLogGone
	}
	if tail.text = string(kept); cut {
		// The first word may be the rest of a credential whose recognisable prefix was cut off. It may also be a name that marks the next as one.
		tail.text = "…" + strings.TrimLeftFunc(observe.Mask(tail.text), func(r rune) bool { return !unicode.IsSpace(r) && r != '"' })
	}
	return tail, nil
}
