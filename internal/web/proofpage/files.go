package proofpage

import (
	"bytes"

	"rlog/internal/web/prooflink"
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

	linked bool
}

// LinkFile returns the proof that a link holds.
func LinkFile(link string) File {
	text, err := prooflink.Open(link)
	read := func(most int64) ([]byte, error) { return text[:min(most, int64(len(text)))], err }
	return File{Name: "the link", Size: int64(len(text)), Read: read, linked: true}
}

// A Role is the part that a file plays in a check.
type Role string

// The roles. A file that is not recognised has none.
const (
	Proof Role = "proof"
	Trust Role = "trust"
	// Blind and Receipts are halves of a proof, which need each other.
	Blind    Role = "blind"
	Receipts Role = "receipts"
)

// A file's role is told by its first roleSample bytes, unless those unpack to more than maxRoleSample.
const (
	roleSample    = 64 << 10
	maxRoleSample = 1 << 20
)

// Role says what a file looks like, so that it can be put in the right place.
func (f File) Role() Role {
	start, err := f.Read(roleSample)
	if err != nil {
		return ""
	}
	if proofs.SniffTrustFile(bytes.NewReader(start)) {
		return Trust
	}
	switch kind, isDocument := proofs.Sniff(receipts.DecodeBytes(start)); {
	case isDocument && kind == proofs.KindTLogProof:
		return Blind
	case isDocument:
		return Proof
	case proofs.UnpackedSize(start, maxRoleSample+1) > maxRoleSample:
	case (proofs.Verifier{}).Verify(proofs.BytesSource(f.Name, start)).Receipts > 0:
		return Receipts
	}
	return ""
}

// Check verifies files as rlog verify --trust does. trustFile may be nil, and so may the booking that the files
// must show whole. With no files, it returns nil unless the trust file is at fault.
func Check(files []File, trustFile *File, complete *proofs.Booking) (*Result, error) {
	verifier := proofs.Verifier{Complete: complete}
	var trustName string
	var err error
	if trustFile != nil {
		trustName = trustFile.Name
		if verifier.Trust, err = readTrust(*trustFile); err != nil {
			return refuse(*trustFile, codeBadTrust)
		}
	}
	if verifier.Keys, err = verifier.Trust.Keyring(); err != nil || len(files) == 0 {
		return nil, err
	}
	var sources []proofs.Source
	var total int64
	for _, file := range files {
		if total+file.Size > proofs.MaxFileSize {
			return refuse(file, findings.CodeTooLarge)
		}
		text, code := file.readProof()
		if code != "" {
			return refuse(file, code)
		}
		total += proofs.UnpackedSize(text, proofs.MaxFileSize+1-total)
		if total > proofs.MaxFileSize {
			return refuse(file, findings.CodeTooLarge)
		}
		sources = append(sources, proofs.BytesSource(file.Name, text))
	}
	return Explain(verifier.Verify(sources...), verifier, trustName)
}

// readProof returns the file's content, or the code of why it cannot be checked.
func (f File) readProof() ([]byte, findings.Code) {
	text, err := f.Read(f.Size)
	isTrust := proofs.SniffTrustFile(bytes.NewReader(text))
	switch {
	case err != nil && f.linked:
		return nil, codeBadLink
	case err != nil:
		return nil, findings.CodeUnreadable
	case isTrust && f.linked:
		return nil, codeLinkedTrust
	case isTrust:
		return nil, codeSecondTrust
	case f.linked && !isProofFile(text):
		return nil, codeBadLink
	}
	return text, ""
}

func isProofFile(text []byte) bool {
	kind, isDocument := proofs.Sniff(text)
	return isDocument && kind == proofs.KindProofFile
}

// LinkedProof returns the proof file in a link, or nil if the link holds anything else.
func LinkedProof(link string) []byte {
	text, _ := LinkFile(link).readProof()
	return text
}

func readTrust(file File) (*proofs.Trust, error) {
	text, err := file.Read(proofs.MaxFileSize + 1)
	if err != nil {
		return nil, err
	}
	return proofs.ReadTrustFile(bytes.NewReader(text))
}

func refuse(file File, code findings.Code) (*Result, error) {
	report := new(proofs.Report)
	report.Add(
		findings.Newf(findings.CannotRun, code, "%s", explanations[code].Plain).At(findings.Place{File: file.Name}),
	)
	return Explain(report, proofs.Verifier{}, "")
}
