package witness

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"rlog/internal/textfile"

	"rlog/internal/disk"
	"rlog/internal/web/httpclient"
	"rlog/internal/witnessclient"
	"rlog/proofs"
)

// serving tells the status command where the directory's witness listens.
type serving struct {
	Format string `json:"format"`
	URL    string `json:"url"`
}

// ReadStatus returns the status of the witness in dir, whether or not that is running.
func ReadStatus(ctx context.Context, dir string) (*Status, error) {
	w, _, err := newWitness(dir, Options{})
	if err != nil {
		return nil, err
	}
	var server serving
	if disk.ReadJSON(filepath.Join(dir, servingFile), servingFormat, &server) == nil {
		// A witness that was killed leaves the file behind. The address is local, so no proxy applies.
		status, err := fetchStatus(ctx, server.URL, &http.Transport{DisableKeepAlives: true})
		if err == nil && status.VKey == w.vkey {
			return status, nil
		}
	}
	if err := w.load(); err != nil {
		return nil, err
	}
	return w.Status(), nil
}

// FetchStatus returns the status of the witness at an address.
func FetchStatus(ctx context.Context, address string) (*Status, error) {
	return fetchStatus(ctx, address, nil)
}

func fetchStatus(ctx context.Context, address string, transport http.RoundTripper) (*Status, error) {
	u, err := httpclient.ParseURL(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	remote := witnessclient.New(proofs.Witness{URL: u}, transport)
	defer remote.Close()
	var status Status
	text, err := remote.Status(ctx)
	if err == nil {
		err = textfile.UnmarshalFormat(text, statusFormat, &status)
	}
	if err != nil {
		return nil, fmt.Errorf("%s gives no status (%w); check that an rlog-witness runs there", u, err)
	}
	return &status, nil
}
