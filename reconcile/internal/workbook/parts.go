package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/xuri/excelize/v2"
)

// The limits on a workbook, which is read whole, and on what it unpacks to.
const (
	maxSize     = 128 << 20
	maxUnpacked = 1 << 30
	// maxSettings is for the styles and the list of sheets, which take many times their size in memory.
	maxSettings = 16 << 20
	// maxItem is for one row or one shared text.
	maxItem  = 16 << 20
	maxDepth = 64
	// maxCells counts the empty cells before a row's last too, since the library makes them all.
	maxCells = 100_000_000
)

// vet returns an archive of only the parts that hold or describe cells, once they are found whole and within the
// limits. The library has few limits, and takes broken XML for the end of a sheet, which would lose rows silently.
func vet(content io.Reader) (io.Reader, error) {
	packed, err := io.ReadAll(io.LimitReader(content, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(packed) > maxSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxSize>>20)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, err
	}
	parts, err := neededParts(archive)
	if err != nil {
		return nil, err
	}
	vetted := new(bytes.Buffer)
	writer := zip.NewWriter(vetted)
	var scan scanner
	for _, part := range parts {
		if err := scan.check(part); err != nil {
			return nil, fmt.Errorf("its part %.100q: %w", part.Name, err)
		}
		if err := writer.Copy(part); err != nil {
			return nil, err
		}
	}
	return vetted, writer.Close()
}

// neededParts goes by the sizes that the archive states, past which package zip reads nothing.
func neededParts(archive *zip.Reader) (parts []*zip.File, _ error) {
	cells := regexp.MustCompile(`(?i)^xl/(sharedStrings|worksheets/[^/]+)\.xml$`)
	settings := regexp.MustCompile(
		`(?i)^(\[Content_Types]\.xml|_rels/\.rels|xl/(styles|workbook\d*)\.xml|xl/_rels/workbook\d*\.xml\.rels)$`)
	var packed, unpacked, ofSettings uint64
	for _, part := range archive.File {
		name := strings.ReplaceAll(part.Name, `\`, "/")
		size := min(part.UncompressedSize64, maxUnpacked+1)
		if settings.MatchString(name) {
			ofSettings += size
		} else if !cells.MatchString(name) {
			continue
		}
		unpacked += size
		packed += min(part.CompressedSize64, maxSize+1)
		parts = append(parts, part)
	}
	switch {
	case packed > maxSize:
		return nil, errors.New("its parts overlap")
	case unpacked > maxUnpacked:
		return nil, fmt.Errorf("it unpacks to more than the limit of %d GiB", maxUnpacked>>30)
	case ofSettings > maxSettings:
		return nil, fmt.Errorf("its styles and settings are larger than the limit of %d MiB", maxSettings>>20)
	}
	return parts, nil
}

// A scanner goes through the XML of a workbook's parts.
type scanner struct {
	// cells counts those of all rows so far, and width those of the current one.
	cells, width int
}

func (s *scanner) check(part *zip.File) error {
	content, err := part.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	item := &io.LimitedReader{R: content, N: maxItem}
	decoder := xml.NewDecoder(item)
	depth := 0
	for {
		token, err := decoder.Token()
		switch {
		case item.N == 0:
			return fmt.Errorf("a row or a text is larger than the limit of %d MiB", maxItem>>20)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case depth > maxDepth:
			return fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
		}
		switch element := token.(type) {
		case xml.StartElement:
			depth++
			if err := s.count(element); err != nil {
				return err
			}
		case xml.EndElement:
			depth--
			// The first is a row of a sheet, and the second a shared text.
			if (depth == 2 && element.Name.Local == "row") || depth == 1 {
				item.N = maxItem
			}
		}
	}
}

func (s *scanner) count(element xml.StartElement) error {
	if element.Name.Local == "row" {
		s.width = 0
	}
	if element.Name.Local != "c" {
		return nil
	}
	column := s.width + 1
	for _, attribute := range element.Attr {
		if attribute.Name.Local == "r" {
			named, _, _ := excelize.CellNameToCoordinates(attribute.Value) // The library reports a bad name itself.
			column = max(column, named)
		}
	}
	s.cells += column - s.width
	s.width = column
	if s.cells > maxCells {
		return fmt.Errorf("the sheets span more than the limit of %d million cells", maxCells/1_000_000)
	}
	return nil
}
