package call

import (
	"errors"
	"io"
	"strconv"
)

// Kind says what a frame holds. On the socket, a frame is its kind, four bytes of length, and so many bytes.
type Kind byte

// The kinds of frames.
const (
	// Ask opens the conversation with a Request. Its value is the protocol's version.
	Ask Kind = '3'
	// Watch opens it in place of Ask, for the process that watches a call as it runs here.
	Watch Kind = 'W'
	// Follow asks the client of a build for the thread that is to be traced, and holds that thread's number in reply.
	Follow Kind = 'F'
	// Signal passes on the number of one that the client got.
	Signal Kind = 'K'
	// Here has the client run a Command itself. If the agent just hangs up, the client submits a job.
	Here Kind = 'H'
	// Room asks whether standard output and error would take so many bytes at once, and holds 1 in reply if so.
	Room Kind = 'R'
	// Leaving asks for the signals of a call that goes to a donor, and Committing says that its files are about to change.
	Leaving    Kind = 'L'
	Committing Kind = 'C'
	Stdout     Kind = 'O'
	Stderr     Kind = 'E'
	// Exit holds the code of a call that moved, or that the client ran as its child. Minus a signal's number is death by that.
	Exit Kind = 'X'
)

// maxFrame is above the kernel's limit on a command line.
const maxFrame = 16 << 20

var errMalformed = errors.New("a call's message is malformed")

// Write sends one frame.
func Write(w io.Writer, kind Kind, data []byte) error {
	n := len(data)
	_, err := w.Write(append([]byte{byte(kind), byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}, data...))
	return err
}

// WriteNumber sends a Signal or an Exit.
func WriteNumber(w io.Writer, kind Kind, number int) error {
	return Write(w, kind, []byte(strconv.Itoa(number)))
}

// Number reads what WriteNumber sent.
func Number(data []byte) int {
	number, _ := strconv.Atoi(string(data))
	return number
}

// Read takes one frame, and not a byte more.
func Read(r io.Reader) (Kind, []byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	size := uint32(head[1])<<24 | uint32(head[2])<<16 | uint32(head[3])<<8 | uint32(head[4])
	if size > maxFrame {
		return 0, nil, errMalformed
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return Kind(head[0]), data, err
}

// Request is a command, and the surroundings of the process that stands in for it.
type Request struct {
	Argv  []string
	Quiet bool
	// Job is set if planning has found that this job runs whole. The call takes its place.
	Job string
	// Child means that the client will stay as the command's parent.
	Child bool

	// Place fills in the rest. Stay means that a donor's output could not be written.
	Stay  bool
	Dir   string
	Env   []string
	Umask int
	Files Files
}

// Files describes a process's open files.
type Files struct {
	// Input means that standard input is a file, or a pipe that has not ended.
	Input bool
	// Terminal says which standard streams are one, and Controlling that /dev/tty opens.
	Terminal      [3]bool
	Controlling   bool
	Rows, Columns int
	// Merged means that standard error goes where standard output does, and Piped that this is a pipe or a socket.
	Merged, Piped bool
	// Inherited are the further descriptors that a command would get.
	Inherited []int
}

// Command is what the client is to run.
type Command struct {
	Path string
	Argv []string
	// Search, if set, is its PATH.
	Search string
	// Child means that the agent needs an Exit.
	Child bool
}

// codec reads or writes fields that each end with a NUL, which no argument or variable can hold.
type codec struct {
	writing bool
	data    []byte
	fields  []string
	err     error
}

func (c *codec) text(value *string) {
	switch {
	case c.writing:
		c.data = append(append(c.data, *value...), 0)
	case len(c.fields) > 1:
		*value, c.fields = c.fields[0], c.fields[1:]
	default:
		c.err = errMalformed
	}
}

func (c *codec) number(value *int) {
	text := strconv.Itoa(*value)
	c.text(&text)
	*value = Number([]byte(text))
}

func (c *codec) flags(values ...*bool) {
	for _, value := range values {
		text := strconv.FormatBool(*value)
		c.text(&text)
		*value = text == "true"
	}
}

func list[T any](c *codec, values *[]T, each func(*T)) {
	count := len(*values)
	if c.number(&count); !c.writing && (count < 0 || count > len(c.fields)) {
		c.err = errMalformed
	} else if !c.writing && count > 0 {
		*values = make([]T, count)
	}
	for i := range *values {
		each(&(*values)[i])
	}
}

func (r *Request) code(c *codec) {
	f := &r.Files
	c.flags(&r.Quiet, &r.Child, &r.Stay, &f.Input, &f.Terminal[0], &f.Terminal[1], &f.Terminal[2], &f.Controlling, &f.Merged, &f.Piped)
	c.text(&r.Job)
	c.text(&r.Dir)
	c.number(&r.Umask)
	c.number(&f.Rows)
	c.number(&f.Columns)
	list(c, &f.Inherited, c.number)
	list(c, &r.Argv, c.text)
	list(c, &r.Env, c.text)
}

func (m *Command) code(c *codec) {
	c.flags(&m.Child)
	c.text(&m.Path)
	c.text(&m.Search)
	list(c, &m.Argv, c.text)
}

// Sizes are those of standard output and error.
type Sizes [2]int

func (s *Sizes) code(c *codec) {
	c.number(&s[0])
	c.number(&s[1])
}

// Message is a *Request, a *Command or a *Sizes.
type Message interface{ code(*codec) }

// Encode gives a frame's bytes.
func Encode(m Message) []byte {
	c := codec{writing: true}
	m.code(&c)
	return c.data
}

// Decode fills an empty message.
func Decode(data []byte, m Message) error {
	c := codec{fields: split(string(data), 0)}
	m.code(&c)
	return c.err
}
