// Package sello has what the owner of Sello receipts needs beyond their signatures: the registry of services'
// keys, and decryption. In Sello, the service that receives a call signs its receipt, and encrypts it to the
// owner of the agent that called.
package sello

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"rlog/receipts"
	"rlog/receipts/internal/cose"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// The signed fields that every Sello receipt has in the clear.
const (
	// FieldKeyID is the hex of the kid that the registry knows the service's key by.
	FieldKeyID = format.SelloKeyID
	// FieldLogURL names the one log in which the receipt counts.
	FieldLogURL = format.SelloLogURL
	// FieldTokenRef is the hex of the TokenRef of the token that the agent showed.
	FieldTokenRef = format.SelloTokenRef
)

// TokenRef returns the hash by which receipts name an agent's token.
func TokenRef(token string) receipts.Hash { return sha256.Sum256([]byte(token)) }

// TokenRefOf returns the FieldTokenRef of signed fields, if they are a Sello receipt's.
func TokenRefOf(signed rawjson.Object) (string, bool) {
	if !format.AreSelloFields(signed) {
		return "", false
	}
	return signed.Text(FieldTokenRef)
}

// APIPath is where Sello's SDK looks for a log's routes, if its address has no path.
const APIPath = "/api"

// LogURL returns what receipts call the rlog at an address. As in Sello's SDK, plain HTTP on this
// machine goes by the name of HTTPS.
func LogURL(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	if parsed.Scheme == "http" && (parsed.Hostname() == "localhost" || parsed.Hostname() == "127.0.0.1") {
		parsed.Scheme = "https"
	}
	parsed.Host = strings.TrimSuffix(strings.ToLower(parsed.Host), ":443")
	canonical := strings.TrimSuffix(parsed.String(), "/") + APIPath
	if !cose.IsCanonicalURL(canonical) {
		return "", fmt.Errorf("receipts name their log by an https URL, and %q gives none", address)
	}
	return canonical, nil
}
