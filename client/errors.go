package client

import "errors"

// Why a request does not say well enough which receipts it means.
var (
	ErrNoConditions    = errors.New("no condition says which receipts are meant")
	ErrSeveralMembers  = errors.New("it is not clear which member is meant")
	ErrTooManyReceipts = errors.New("too many receipts match")
)
