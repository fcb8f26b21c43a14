package format

import (
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
)

// A Link is what a receipt says about its place in a chain.
type Link struct {
	Self     [32]byte // what a successor links to
	Previous [32]byte
	Chained  bool // whether the receipt belongs to a chain at all
	First    bool // it has no predecessor

	Numbered      bool
	FirstSequence uint8
	Sequence      uint64

	Terms *Terms
}

// setPrevious takes a link that parse may not understand. A bad link is no reason to refuse a
// well-signed receipt: it links to nothing.
func (l *Link) setPrevious(text []byte, parse func([]byte) ([32]byte, bool)) {
	var ok bool
	if l.Previous, ok = parse(text); !ok {
		l.Previous = codec.Sum([]byte("no link\n"), text)
	}
}

// readNullableLink reads a field that is null in a chain's first receipt.
func (l *Link) readNullableLink(o rawjson.Object, name string, parse func([]byte) ([32]byte, bool)) *findings.Finding {
	switch previous := o.Get(name); previous.Kind() {
	case 'n':
		l.First = true
	case '"':
		l.setPrevious(rawjson.Plain(previous), parse)
	default:
		return malformed(name, "null or a string")
	}
	return nil
}

// Terms are what some formats ask of a chain beyond its links and numbers. Under them a chain
// keeps one key, unless a receipt says that it changes.
type Terms struct {
	Chain   ChainName
	Signer  [32]byte // set once the signature has verified
	Closes  bool     // nothing may follow, but a receipt that reopens
	Reopens bool

	Rotation *Rotation
	Handover *Handover
}

// A ChainName is the same in every receipt of a chain. Not every format has one.
type ChainName struct{ Issuer, ID string }

// A Rotation is the old key's word on which key signs from the next receipt on.
type Rotation struct {
	From [32]byte
	To   [32]byte
}

// A Handover is the new key's word on where the old one stopped. Numbering starts again with it.
type Handover struct {
	From     [32]byte
	Sequence uint64
}

// InNamedChain reports whether the receipt names its chain.
func (l *Link) InNamedChain() bool { return l.Terms != nil && l.Terms.Chain.ID != "" }

// Restarts reports whether numbering starts again at this receipt, under a new key.
func (l *Link) Restarts() bool { return l.Terms != nil && l.Terms.Handover != nil }

// Continues reports whether the receipt says that it comes after another.
func (l *Link) Continues() bool {
	return l.Chained && !l.First && (!l.Numbered || l.Sequence != uint64(l.FirstSequence) || l.Restarts())
}
