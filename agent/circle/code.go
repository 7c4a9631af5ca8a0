package circle

import (
	"encoding/base32"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"net/netip"
	"strings"
	"unicode"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/wire"
)

// Limits on where a code can send its bearer.
const (
	MaxContacts     = 3
	MaxContactAddrs = 5
)

const (
	codePrefix    = "zing"
	codeVersion   = 1
	maxCodeLength = 4096
)

var letters = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

var (
	errNotCode     = errors.New("that is not an invite: one starts with \"zing\", and `zing invite` on a member prints it")
	errDamagedCode = errors.New("the invite is mistyped or cut short; copy all of it again")
	errNewerCode   = errors.New("the invite comes from a newer Zing; update this one")
)

// Code is an invite as its bearer holds it.
type Code struct {
	_      struct{} `cbor:",toarray"`
	Secret Secret
	// Contacts are members to present the secret to, its maker first.
	Contacts []Contact
}

// Contact is a member and where it listens.
type Contact struct {
	_     struct{} `cbor:",toarray"`
	ID    peer.ID
	Addrs []netip.AddrPort
}

// Text is the code as one word, which a double click selects and no shell alters.
func (c Code) Text() (string, error) {
	body, err := wire.Marshal(c)
	if err != nil {
		return "", err
	}
	data := append([]byte{codeVersion}, body...)
	return codePrefix + letters.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))), nil
}

// ParseCode reads a code in any letter case, whatever spaces, line breaks, quotes and
// hyphens it has picked up on its way, and also with the command still in front.
func ParseCode(text string) (Code, error) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
	text, isCode := strings.CutPrefix(strings.TrimPrefix(text, codePrefix+"join"), codePrefix)
	if !isCode || len(text) > maxCodeLength {
		return Code{}, errNotCode
	}
	data, err := letters.DecodeString(text)
	end := len(data) - crc32.Size
	if err != nil || end < 1 || letters.EncodeToString(data) != text ||
		crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return Code{}, errDamagedCode
	}
	if data[0] != codeVersion {
		return Code{}, errNewerCode
	}
	code, err := wire.Unmarshal[Code](data[1:end])
	if err != nil || len(code.Contacts) == 0 || len(code.Contacts) > MaxContacts {
		return Code{}, errDamagedCode
	}
	for _, inviter := range code.Contacts {
		if inviter.ID == "" || len(inviter.Addrs) > MaxContactAddrs {
			return Code{}, errDamagedCode
		}
	}
	return code, nil
}
