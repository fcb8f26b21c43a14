// Package cose reads the COSE_Sign1 envelope (RFC 9052) of a Sello receipt, as strictly as Sello does.
package cose

import (
	"bytes"
	"errors"
	"fmt"
)

// An Envelope is a receipt whose signature has not been checked. It shares memory with its bytes.
type Envelope struct {
	Protected, Payload []byte
	Signature          [64]byte

	// These are from the protected header.
	KeyID, Version, LogURL []byte
	TokenRef               [32]byte
}

// The protected header's labels, and the value that names EdDSA, as they are encoded.
const (
	labelAlgorithm = "\x01"
	labelCritical  = "\x02"
	labelKeyID     = "\x04"
	labelVersion   = "\x3a\x00\x01\x00\x00" // -65537
	labelTokenRef  = "\x3a\x00\x01\x00\x01"
	labelLogURL    = "\x3a\x00\x01\x00\x02"
	edDSA          = "\x27" // -8
)

// Why an envelope that may be well made cannot be checked.
var (
	ErrAlgorithm = errors.New("its algorithm is not EdDSA")
	ErrCritical  = errors.New("it has a critical header that rlog does not know")
)

// MayStart reports whether data starts as a COSE_Sign1 does, tagged or not. No text does.
func MayStart(data []byte) bool {
	data = bytes.TrimPrefix(data, []byte("\xd2"))
	return len(data) > 1 && data[0] == majorArray<<5|4 && data[1] >= 0x58 && data[1] <= 0x5b
}

// Parse reads an envelope. If only its header is at fault, the Version may be set.
func Parse(data []byte) (e Envelope, _ error) {
	r := reader{rest: data}
	if major, count := r.head(); major != majorArray || count != 4 {
		r.fail(errors.New("it is not an array of four parts with no tag"))
	}
	e.Protected = r.content(majorBytes, "protected header")
	if major, count := r.head(); major != majorMap || count != 0 {
		r.fail(errors.New("its unprotected header is not an empty map"))
	}
	e.Payload = r.content(majorBytes, "payload")
	signature := r.content(majorBytes, "signature")
	if err := r.finish(); err != nil {
		return Envelope{}, err
	}
	if err := e.parseHeader(); err != nil {
		return e, err
	}
	if len(signature) != len(e.Signature) {
		return e, errors.New("its signature does not have 64 bytes")
	}
	e.Signature = [64]byte(signature)
	return e, nil
}

func (e *Envelope) parseHeader() error {
	var algorithm, critical, keyID, version, tokenRef, logURL []byte
	r := reader{rest: e.Protected}
	major, count := r.head()
	if major != majorMap {
		r.fail(errors.New("its protected header is not a map"))
	}
	r.pairs(count, 1, func(label, value []byte) {
		switch string(label) {
		case labelAlgorithm:
			algorithm = value
		case labelCritical:
			critical = value
		case labelKeyID:
			keyID = value
		case labelVersion:
			version = value
		case labelTokenRef:
			tokenRef = value
		case labelLogURL:
			logURL = value
		}
	})
	if err := r.finish(); err != nil {
		return err
	}
	read := func(value []byte, major byte, what string) []byte {
		r.rest = value
		if value == nil {
			r.fail(fmt.Errorf("its header has no %s", what))
		}
		return r.content(major, what)
	}
	e.Version = read(version, majorText, "sello_version")
	e.KeyID = read(keyID, majorBytes, "kid")
	e.LogURL = read(logURL, majorText, "sello_log_url")
	tokenRef = read(tokenRef, majorBytes, "sello_token_ref")
	switch {
	case r.err != nil:
		return r.err
	case string(algorithm) != edDSA:
		return ErrAlgorithm
	case len(e.KeyID) == 0:
		return errors.New("its kid is empty")
	case len(tokenRef) != len(e.TokenRef):
		return errors.New("its sello_token_ref does not have 32 bytes")
	case !IsCanonicalURL(string(e.LogURL)):
		return errors.New("its sello_log_url is not a canonical https URL with a path")
	}
	e.TokenRef = [32]byte(tokenRef)
	return checkCritical(critical)
}

func checkCritical(list []byte) error {
	if list == nil {
		return nil
	}
	r := reader{rest: list}
	major, count := r.head()
	if major != majorArray || count == 0 {
		return errors.New("its crit is not a list of labels")
	}
	seen := map[string]bool{}
	for range count {
		label := string(r.value(0))
		if label[0]>>5 > majorNegative || seen[label] {
			return errors.New("its crit is not a list of distinct numbers")
		}
		seen[label] = true
		switch label {
		case labelAlgorithm, labelCritical, labelKeyID, labelVersion, labelTokenRef, labelLogURL:
		default:
			return ErrCritical
		}
	}
	return nil
}

// AppendMessage appends what the signature covers: the array ["Signature1", protected, no bytes, payload].
func (e *Envelope) AppendMessage(dst []byte) []byte {
	dst = append(dst, "\x84\x6aSignature1"...)
	dst = appendBytes(dst, e.Protected)
	dst = appendBytes(dst, nil)
	return appendBytes(dst, e.Payload)
}
