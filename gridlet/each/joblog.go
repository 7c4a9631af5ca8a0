package each

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// readJoblog finds, for --resume and --resume-failed, the tasks that the log shows to be done.
func (p *parser) readJoblog() error {
	o := &p.options
	name, appends := strings.CutPrefix(o.Joblog, "+")
	resumes := o.Resume || o.ResumeFailed
	if p.Joblog = []byte(name); name == "" && resumes {
		return errors.New("--resume and --resume-failed go by the log of an earlier run; add --joblog FILE")
	}
	if name != "" && (appends || resumes) {
		p.JoblogKeep = outputs.Stat(p.folder.path(name)).Size
	}
	if !resumes {
		return nil
	}
	file, err := os.Open(p.folder.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("--joblog: %w", err)
	}
	defer file.Close()
	for lines, whole := bufio.NewReader(file), int64(0); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			p.JoblogKeep = whole // A last line that was cut short is dropped.
			return nil
		} else if err != nil {
			return fmt.Errorf("--joblog: %w", err)
		}
		whole += int64(len(line))
		fields := strings.SplitN(line, "\t", 9)
		number, err := strconv.Atoi(fields[0])
		switch {
		case isBlank(line) || strings.HasSuffix(fields[0], "Seq"):
		case err != nil || len(fields) < 9 || number < 1 || number > mostTasks:
			return fmt.Errorf("%s is not a job log: it has the line %.80q", name, line)
		case !o.ResumeFailed || fields[6] == "0" && fields[7] == "0":
			p.Omit(number)
		}
	}
}

// openJoblog starts a log in GNU parallel's format. What a run before a restart wrote is written again.
func openJoblog(path string, keep int64) (*os.File, error) {
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("--joblog: %w", err)
	}
	if info, statErr := log.Stat(); statErr == nil && info.Size() > keep {
		err = log.Truncate(keep)
	}
	if err == nil && keep == 0 {
		_, err = log.WriteString("Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--joblog: %w", err), log.Close())
	}
	return log, nil
}

func logTask(log io.Writer, number int, command string, result gridlet.Result, exit int, sent int64) error {
	signal := 0
	if result.TimedOut {
		exit, signal = -1, 15
	}
	received := result.Stdout.Size
	for _, file := range result.Files {
		received += file.Size
	}
	command = strings.ReplaceAll(command, "\n", "\x00")
	_, err := fmt.Fprintf(log, "%d\t%s\t%.3f\t%10.3f\t%d\t%d\t%d\t%d\t%s\n", number, result.Peer,
		float64(result.Started.UnixMilli())/1000, result.Elapsed.Seconds(), sent, received, exit, signal, command)
	return err
}
