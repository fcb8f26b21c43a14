package facts

import (
	"encoding/binary"

	"rlog/proofs"
	"rlog/receipts/findings"
)

// An Entry is the first occurrence of a leaf in one log.
type Entry struct {
	Hash  proofs.Hash
	Index uint64
	// Twin says that another log has the same leaf.
	Twin bool
	// Receipt is zero if none was shown.
	Receipt
}

// A Receipt is what an audit keeps of one. It holds none of its content.
type Receipt struct {
	// Place is where it was shown, and Audit to which of a state's audits.
	Place findings.PackedPlace `json:"place"`
	Audit uint16               `json:"audit"`
	// Claimed is its own timestamp in Unix seconds, if it is Dated.
	Claimed int64  `json:"claimed"`
	Traits  Traits `json:"traits"`
	// Spelling tells copies apart whose unsigned parts differ.
	Spelling uint16 `json:"spelling"`
	// Call is the fingerprint of its call's id, if a recorder wrote it.
	Call uint64 `json:"call,omitzero"`
	// Policy is the number of the tool policy that decided its call again, from 1.
	Policy uint16 `json:"policy,omitzero"`
}

// Traits are a set of things that are true of a receipt.
type Traits uint8

// The traits.
const (
	Dated Traits = 1 << iota
	// Decides is the first receipt of a recorded call, which stands for its decision.
	Decides
	// OtherPolicy names a policy that is not the one that decided it again.
	OtherPolicy
	// Foreign is a call that no recorder wrote.
	Foreign
	// Salted commits to values that can be opened.
	Salted
	// Intent is followed by a result that commits to the same values, and more.
	Intent
	// Early may claim a time well after that of its entry's earliest head.
	Early
)

// Shown reports whether there is a receipt.
func (r Receipt) Shown() bool { return r.Place.File != 0 }

// Has reports whether the receipt has a trait.
func (r Receipt) Has(trait Traits) bool { return r.Traits&trait != 0 }

// Where an entry's parts lie in a page.
const (
	indexOffset   = 32
	twinOffset    = 40
	receiptOffset = 41
	entrySize     = 76
)

var order = binary.LittleEndian

func (e *Entry) encode(data []byte) {
	copy(data, e.Hash[:])
	order.PutUint64(data[indexOffset:], e.Index)
	data[twinOffset] = 0
	if e.Twin {
		data[twinOffset] = 1
	}
	e.Receipt.encode(data[receiptOffset:])
}

func (r *Receipt) encode(data []byte) {
	order.PutUint32(data, r.Place.File)
	order.PutUint32(data[4:], r.Place.Line)
	order.PutUint32(data[8:], r.Place.Item)
	order.PutUint64(data[12:], uint64(r.Claimed))
	order.PutUint64(data[20:], r.Call)
	order.PutUint16(data[28:], r.Audit)
	order.PutUint16(data[30:], r.Spelling)
	order.PutUint16(data[32:], r.Policy)
	data[34] = byte(r.Traits)
}

func decodeEntry(data []byte) Entry {
	return Entry{
		Hash:    proofs.Hash(data),
		Index:   order.Uint64(data[indexOffset:]),
		Twin:    data[twinOffset] != 0,
		Receipt: decodeReceipt(data[receiptOffset:]),
	}
}

func decodeReceipt(data []byte) Receipt {
	return Receipt{
		Place: findings.PackedPlace{
			File: order.Uint32(data),
			Line: order.Uint32(data[4:]),
			Item: order.Uint32(data[8:]),
		},
		Claimed:  int64(order.Uint64(data[12:])),
		Call:     order.Uint64(data[20:]),
		Audit:    order.Uint16(data[28:]),
		Spelling: order.Uint16(data[30:]),
		Policy:   order.Uint16(data[32:]),
		Traits:   Traits(data[34]),
	}
}
