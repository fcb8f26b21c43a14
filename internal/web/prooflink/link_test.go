package prooflink

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"rlog/internal/testkit"
)

const (
	page       = "https://shop.example/verify"
	checkpoint = `log.example\n7\ncm9vdA==\n\n— log.example c2ln\n`
	proofFile  = `{"format":"rlog/proof/v9","a":["c2sp.org/tlog-proof@v1\nindex 1\n\n` + checkpoint + `",` +
		`"c2sp.org/tlog-proof@","` + checkpoint + `"],"b":{"q\"\\":"\u00e9\n— x \"y\"","n":1.50,"":""}}`
)

func TestALinkHoldsTheFileWithEachCheckpointOnce(t *testing.T) {
	indented := strings.ReplaceAll(proofFile, `,"`, ",\n  \"")
	link := testkit.Must(Make(page, []byte(indented)))
	if got := testkit.Must(Open(link)); string(got) != proofFile {
		t.Errorf("got %s", got)
	}
	if shared := testkit.Must(shareCheckpoints([]byte(indented))); bytes.Count(shared, []byte(checkpoint)) != 1 {
		t.Errorf("the link holds %q", shared)
	}
}

func TestEveryChangeToALinkIsNoticed(t *testing.T) {
	link := testkit.Must(Make(page, []byte(proofFile)))
	changed := []string{link + "A", link + "&trust=x", link + "#" + link}
	for i := len(page) + 1; i < len(link); i++ {
		changed = append(changed, link[:i], link[:i]+string(link[i]^1)+link[i+1:])
	}
	for _, other := range changed {
		if _, err := Open(other); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", other, err)
		}
	}
}

func TestALinkUnpacksToABoundedSize(t *testing.T) {
	for name, text := range map[string]string{
		"by inflating":  strings.Repeat(" ", maxProofSize+1),
		"by references": strings.Repeat("x", 1<<20) + "\n" + strings.Repeat(mark+"0"+mark, 100_000),
		"no such line":  "x\n" + mark + "1" + mark,
	} {
		if _, err := Open(pack([]byte(text))); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatMakesNoLink(t *testing.T) {
	noise := make([]byte, MaxLength)
	testkit.Must(rand.NewChaCha8([32]byte{}).Read(noise))
	if _, err := Make(
		page,
		fmt.Appendf(nil, "%q", base64.StdEncoding.EncodeToString(noise)),
	); !errors.Is(
		err,
		ErrTooLong,
	) {
		t.Error(err)
	}
	for _, address := range []string{"", "shop.example/verify", "javascript:alert(1)", page + "#top", page + " x"} {
		if link, err := Make(address, []byte(proofFile)); err == nil {
			t.Errorf("got %s", link)
		}
	}
}
