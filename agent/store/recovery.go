package store

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"zing/agent/wire"
)

type backedUpTable struct {
	name string
	// loss tells the owner what it means to be without it.
	loss string
	// mustBeCurrent marks a table that is better lost than out of date.
	mustBeCurrent bool
}

// backedUp lists the tables that the backup holds too. The others are written too often to write twice.
var backedUp = []backedUpTable{
	{name: "identity", loss: "this machine's identity (it has a new one, and needs a new invite)"},
	// Without its latest record, a circle could readmit a removed member or honour a used invite.
	{name: "circles", loss: "its circles (join again with a new invite)", mustBeCurrent: true},
	{name: "bans", loss: "its bans"},
	{name: "favours", loss: "its favours"},
	{name: "favour-days", loss: "its daily totals"},
}

const jobsLoss = "the records of jobs and flows (start unfinished ones again)"

// Recovery describes a repair of the state file. Its field names are a stored format.
type Recovery struct {
	Time time.Time
	// Damage completes "the file was".
	Damage string
	// Kept is where the damaged file is now. It is empty if there was none.
	Kept string
	Lost []string
}

func (r Recovery) String() string {
	text := fmt.Sprintf("the state file was %s, and has been rebuilt; ", r.Damage)
	if len(r.Lost) == 0 {
		text += "nothing was lost"
	} else {
		text += "all was recovered except " + strings.Join(r.Lost, ", ")
	}
	if r.Kept != "" {
		text += "; the damaged file is kept as " + r.Kept
	}
	return text
}

// LastRecovery returns the latest repair. Its Time is zero if there has been none.
func (db *DB) LastRecovery() (Recovery, error) {
	recovery, _, err := NewTable[Recovery](db, metaTable).Get(recoveryKey)
	return recovery, err
}

// repair makes a new main file from what is whole in either file.
func repair(main, backup *snapshot) (*snapshot, error) {
	content, lost := salvage(main, backup)
	recovery := Recovery{Time: time.Now(), Damage: main.damage.Error(), Lost: lost}
	missing, noBackup := errors.Is(main.damage, errMissing), errors.Is(backup.damage, errMissing)
	if missing && noBackup {
		return &snapshot{checksummed: true}, create(main.path, nil, "")
	}
	suffix := recovery.Time.Format(".damaged-20060102-150405.000")
	if !missing {
		recovery.Kept = main.path + suffix
	}
	value, err := wire.Marshal(recovery)
	if err != nil {
		return nil, err
	}
	content[metaTable] = []record{{[]byte(recoveryKey), value}}
	if err := create(main.path, content, recovery.Kept); err != nil {
		return nil, fmt.Errorf("it is %w, and can't be repaired: %w", main.damage, err)
	}
	slog.Warn(recovery.String())
	if backup.damage != nil && !noBackup {
		err = os.Rename(backup.path, backup.path+suffix)
	}
	return &snapshot{tables: content, checksummed: true}, err
}

// salvage returns the tables that can be trusted, and what the owner has lost with the others.
func salvage(main, backup *snapshot) (content tables, lost []string) {
	content = tables{}
	sources := []*snapshot{backup, main}
	if !main.checksummed && main.tables[metaTable] != nil && !main.stale {
		slices.Reverse(sources) // Zing 0.1 has run since, and leaves the backup behind.
	}
	for _, table := range backedUp {
		found := slices.ContainsFunc(sources, func(source *snapshot) bool {
			records, whole := source.table(table.name)
			if whole = whole && (!source.stale || !table.mustBeCurrent); whole {
				content[table.name] = records
			}
			return whole
		})
		if !found {
			lost = append(lost, table.loss)
		}
	}
	// The jobs' tables refer to each other. A job without its checkpoint would apply its tasks twice.
	jobsWhole := main.broken != nil && !main.stale
	for name := range main.broken {
		jobsWhole = jobsWhole && (isBackedUp(name) || name == metaTable)
	}
	if !jobsWhole {
		return content, append(lost, jobsLoss)
	}
	for name, records := range main.tables {
		if !isBackedUp(name) {
			content[name] = records
		}
	}
	return content, lost
}
