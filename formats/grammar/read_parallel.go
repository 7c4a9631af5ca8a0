package grammar

import (
	"errors"

	"zing/formats/window"
)

var errNotInTurn = errors.New("a record depends on those before it")

// recordSequence is the window.Sequence of binary records in a field of type units.
type recordSequence struct {
	*reader
	units *node
}

func (r recordSequence) ReadTo(limit int64) (int64, error) {
	for r.here < limit {
		err := r.readTransient(r.grammar.record, r.units, func(record *node, facts []*node) error {
			if skipped, err := r.skipped(r.grammar.skip, record); skipped || err != nil {
				return err
			}
			return r.addRecord(record.source, r.here-record.source, facts)
		})
		if err != nil {
			return 0, err
		}
	}
	return r.here, nil
}

// Guess tries each offset until several records in a row can be read from there.
func (r recordSequence) Guess(offset int64) (int64, bool) {
	// Records longer than the reach are few, and so quick to read anyway.
	const reach, convincing = 32 << 10, 4
	trial := r.fork(offset)
	trial.limit = min(trial.limit, trial.steps+baseSteps)
	for start := offset; start < min(offset+reach, r.end); start++ {
		trial.here, trial.end, trial.unverified = start, r.end, nil
		var err error
		for read := 0; err == nil && trial.here < r.end; read++ {
			if read == convincing {
				return trial.here, true
			}
			_, err = trial.ReadTo(trial.here + 1)
		}
	}
	return 0, false
}

func (r recordSequence) Ahead(start int64) (window.Sequence, func() error) {
	ahead, spent := r.fork(start), r.steps
	return ahead, func() error {
		r.here, r.waiting = ahead.here, append(r.waiting, ahead.waiting...)
		r.body.endRow += ahead.body.endRow
		return errors.Join(r.body.records.append(ahead.body.records), r.Spend(int(ahead.steps-spent)))
	}
}

// fork shares the nodes read so far, which no record changes.
func (r recordSequence) fork(start int64) recordSequence {
	t := *r.tree
	t.body, t.partial = body{node: r.body.node, records: newRecords(r.grammar)}, errNotInTurn
	t.reader = &reader{tree: &t, document: r.document, w: window.New(r.source, r.document.size), here: start, end: r.end}
	return recordSequence{t.reader, r.units}
}
