package client

import (
	"context"
	"iter"
	"net/url"

	"rlog/api"
	"rlog/receipts"
	"rlog/receipts/sello"
)

// SelloEntries yields, a page at a time, what the log lists under the hash of an agent's token, unverified.
func (l *Log) SelloEntries(ctx context.Context, tokenRef receipts.Hash) iter.Seq2[*api.SelloEntries, error] {
	return paged(0, func(from uint64) ([]*api.SelloEntries, uint64, error) {
		query := url.Values{sello.FieldTokenRef: {tokenRef.String()}, "from": number(from)}
		page, err := fetch[api.SelloEntries](ctx, l, get(sello.APIPath+"/entries", query))
		if err != nil {
			return nil, 0, err
		}
		return []*api.SelloEntries{page}, page.Next, nil
	})
}
