package jobs

import (
	"context"
	"errors"

	"zing/agent/api"
	"zing/gridlet/spool"
)

// Input takes the next bytes of a job's standard input, once it has room. It reports false if the job wants no more.
func (m *Manager) Input(ctx context.Context, chunk api.Chunk, data []byte) (taken bool, err error) {
	j, err := m.find(chunk.ID)
	if err != nil {
		return false, err
	}
	input := j.spooled()
	if input == nil {
		return false, errors.New("the job has not asked for standard input")
	}
	if err = input.Write(ctx, data, chunk.Last); errors.Is(err, spool.ErrSealed) {
		return false, nil
	}
	return err == nil, err
}

// readInput has the job's owner send its standard input.
func (j *job) readInput(input *spool.Spool) {
	j.locked(func() { j.input = input })
	j.Update(func(*api.Job) {})
}

// spooled is nil unless the job has begun to take standard input.
func (j *job) spooled() (input *spool.Spool) {
	j.locked(func() { input = j.input })
	return input
}
