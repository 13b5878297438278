package historyapi

import (
	"bytes"
	"context"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/history/exportfile"
)

// Export sends facts as the lines of an export file.
func (s *Service) Export(ctx context.Context, request *connect.Request[v1.ExportRequest], stream *connect.ServerStream[v1.ExportResponse]) error {
	asked := request.Msg
	if err := checkMoments(asked.GetSince(), asked.GetUntil()); err != nil {
		return err
	}
	ctx, r, done := s.newReading(ctx, asked.GetScope())
	defer done()
	out, flags := &sender[v1.ExportResponse]{stream: stream}, r.flags()
	message := func(lines []byte) *v1.ExportResponse {
		return &v1.ExportResponse{Lines: string(lines), Stale: flags.Stale, Recording: flags.Recording, Waiting: r.turn.waiting.Load()}
	}

	var lines []byte
	var withheld bool
	// Each fact is written when the next has been read, so that the last line can still say that something after it was withheld.
	var pending *v1.Fact
	write := func(next *v1.Fact) (err error) {
		if pending != nil {
			lines, err = exportfile.AppendMarked(lines, pending, withheld)
		}
		// One checkpoint can be many lines.
		for pending = next; err == nil && len(lines) >= messageBytes; {
			end := messageBytes + bytes.IndexByte(lines[messageBytes-1:], '\n')
			err = out.send(message(lines[:end]))
			lines = lines[:copy(lines, lines[end:])]
		}
		return err
	}
	err := out.keepingAlive(ctx, func() *v1.ExportResponse { return message(nil) }, func() error {
		facts, err := r.facts(ctx)
		if err != nil {
			return err
		}
		for fact, err := range history.Since(r.caller.RedactExport(history.Until(facts, asked.GetUntil()), &withheld), asked.GetSince(), r.turn) {
			if err == nil {
				err = write(fact)
			}
			if err != nil {
				return err
			}
		}
		return write(nil)
	})
	if err != nil {
		return err
	}
	// It may have waited and read for minutes.
	flags.Stale = flags.Stale || r.flags().Stale
	last := message(lines)
	last.Withheld = withheld
	return out.send(last)
}
