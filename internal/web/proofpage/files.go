package proofpage

import (
	"bytes"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A File is one that a person gave the static page.
type File struct {
	Name string
	Size int64
	// Read returns at most so many of its first bytes.
	Read func(most int64) ([]byte, error)
}

// A Role is the part that a file plays in a check.
type Role string

// The roles. A file that is not recognised has none.
const (
	Proof Role = "proof"
	Trust Role = "trust"
)

const roleSample = 64 << 10

// Role says what a file looks like, so that it can be put in the right place.
func (f File) Role() Role {
	start, err := f.Read(roleSample)
	if err != nil {
		return ""
	}
	if proofs.SniffTrustFile(bytes.NewReader(start)) {
		return Trust
	}
	if _, isDocument := proofs.Sniff(receipts.DecodeBytes(start)); isDocument {
		return Proof
	}
	if (proofs.Verifier{}).Verify(proofs.BytesSource(f.Name, start)).Receipts > 0 {
		return Proof
	}
	return ""
}

// Check verifies files as rlog verify --trust does. trustFile may be nil. With no files, it returns
// nil unless the trust file is at fault.
func Check(files []File, trustFile *File) (*Result, error) {
	var verifier proofs.Verifier
	var trustName string
	var err error
	if trustFile != nil {
		trustName = trustFile.Name
		if verifier.Trust, err = readTrust(*trustFile); err != nil {
			return refuse(*trustFile, codeBadTrust, "%v", err)
		}
	}
	if verifier.Keys, err = verifier.Trust.Keyring(); err != nil || len(files) == 0 {
		return nil, err
	}
	var sources []proofs.Source
	var total int64
	for _, file := range files {
		total += file.Size
		if total > proofs.MaxFileSize {
			return refuse(file, findings.CodeTooLarge,
				"this page takes at most %d MiB in all; rlog verify reads longer files of receipts",
				proofs.MaxFileSize>>20)
		}
		text, err := file.Read(file.Size)
		if err != nil {
			return refuse(file, findings.CodeUnreadable, "%v", err)
		}
		if proofs.SniffTrustFile(bytes.NewReader(text)) {
			return refuse(file, codeSecondTrust, "a trust file was given as a proof")
		}
		sources = append(sources, proofs.BytesSource(file.Name, text))
	}
	return Explain(verifier.Verify(sources...), verifier, trustName)
}

func readTrust(file File) (*proofs.Trust, error) {
	text, err := file.Read(proofs.MaxFileSize + 1)
	if err != nil {
		return nil, err
	}
	return proofs.ReadTrustFile(bytes.NewReader(text))
}

func refuse(file File, code findings.Code, format string, args ...any) (*Result, error) {
	finding := findings.Newf(findings.CannotRun, code, format, args...).At(findings.Place{File: file.Name})
	return Explain(
		&proofs.Report{Outcome: findings.Outcome{Verdict: finding.Verdict, Findings: []*findings.Finding{finding}}},
		proofs.Verifier{},
		"",
	)
}
