package storage

// KeptSpan is where the private table holds kept receipts. They are most of its bytes, and each
// member's arrive in the order of their keys, so a back end does well to store them apart.
func KeptSpan() Span { return Span{spaceKept.key(), spaceKept.end()} }
