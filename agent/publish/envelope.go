package publish

import (
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/wire"
	"zing/descriptors/repository"
)

// domain keeps a signature on anything else from passing for one on a publication, and names the format's version.
const domain = "zing publication 1\x00"

// Limits on one publication.
const (
	maxSize  = 2 << 20
	maxFiles = 16
)

// envelope is a publication on the wire. A machine's id holds its public key.
type envelope struct {
	Signer    peer.ID
	Body      []byte
	Signature []byte
}

func sign(key crypto.PrivKey, files []repository.File) ([]byte, error) {
	signer, errID := peer.IDFromPrivateKey(key)
	body, errBody := wire.Marshal(files)
	signature, errSign := key.Sign(append([]byte(domain), body...))
	signed, err := wire.Marshal(envelope{Signer: signer, Body: body, Signature: signature})
	if len(signed) > maxSize || len(files) > maxFiles {
		return nil, fmt.Errorf("a publication may have %d files and %d MiB", maxFiles, maxSize>>20)
	}
	return signed, errors.Join(errID, errBody, errSign, err)
}

// verify reads the body only once the signature holds.
func verify(signed []byte) (signer peer.ID, files []repository.File, err error) {
	e, err := wire.Unmarshal[envelope](signed)
	var key crypto.PubKey
	if err == nil {
		key, err = e.Signer.ExtractPublicKey()
	}
	if err != nil {
		return "", nil, errors.New("it is not a signed descriptor")
	}
	if holds, err := key.Verify(append([]byte(domain), e.Body...), e.Signature); err != nil || !holds {
		return "", nil, errors.New("its signature is wrong: it was altered, or signed by another machine than it says")
	}
	if files, err = wire.Unmarshal[[]repository.File](e.Body); err != nil || len(files) > maxFiles {
		return "", nil, errors.New("its content is malformed")
	}
	return e.Signer, files, nil
}
