package witness

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json"

	"rlog/internal/disk"
	"rlog/proofs"
)

const stateFormat = "rlog/witness-state/v1"

// state is what the witness stores about one log. The log's signatures serve as its checksum.
type state struct {
	Format string  `json:"format"`
	Log    stateID `json:"log"`
	// Spilled says that the state does not fit in its sector, and is in a file of its own.
	Spilled bool `json:"spilled,omitzero"`
	// Checkpoint is the newest that the witness accepted, with the log's signature. It is empty at first.
	Checkpoint   *string             `json:"checkpoint,omitzero"`
	Grew         time.Time           `json:"grew,omitzero"`
	Observations []storedObservation `json:"sightings,omitempty"`
	Evidence     *proofs.Evidence    `json:"evidence,omitzero"`
	Convicted    time.Time           `json:"convicted,omitzero"`
}

type storedObservation struct {
	Checkpoint string    `json:"checkpoint"`
	Source     source    `json:"source"`
	Since      time.Time `json:"since"`
	Alarm      string    `json:"alarm,omitzero"`
}

// A stateID names a log in little room.
type stateID string

func newStateID(origin string) stateID {
	hash := proofs.OriginHash(origin)
	return stateID(base64.RawURLEncoding.EncodeToString(hash[:18]))
}

// encode returns a line that fills a sector, or a longer one.
func (s state) encode() ([]byte, error) {
	text, err := json.Marshal(s)
	text = append(text, bytes.Repeat([]byte(" "), max(0, sector-1-len(text)))...)
	return append(text, '\n'), err
}

// states is the table of a witness's directory, as it was read at one time.
type states struct {
	*table
	content []byte
	// places leaves out the sectors that cannot be read, so that their logs have no state.
	places map[stateID]int
}

func newTable(dir string) *table { return &table{path: filepath.Join(dir, statesDir, tableFile)} }

func readStates(t *table) (*states, error) {
	content, err := os.ReadFile(t.path)
	if err != nil {
		return nil, lossOf("every log", err)
	}
	all := &states{t, content, map[stateID]int{}}
	for index, text := range slices.Collect(slices.Chunk(content, sector)) {
		var s state
		if len(text) != sector || textfile.UnmarshalFormat(text, stateFormat, &s) != nil {
			continue
		}
		if _, twice := all.places[s.Log]; twice {
			return nil, lossOf("a log", fmt.Errorf("%s holds it twice", t.path))
		}
		all.places[s.Log] = index
	}
	return all, nil
}

func lossOf(what string, cause error) error {
	return fmt.Errorf("the state of %s is missing or damaged (%w), and without it the witness could cosign a fork; "+
		"put it back exactly as it last was, or retire this witness and make one with a new key", what, cause)
}

// create gives each log that has no state an empty one. What is remembered stays.
// Only one process at a time may call it, but the witness may be running.
func (all *states) create(origins []string) error {
	added := map[int][]byte{}
	end := (len(all.content) + sector - 1) / sector
	for _, origin := range origins {
		id := newStateID(origin)
		if _, exists := all.places[id]; exists {
			continue
		}
		text, err := state{Format: stateFormat, Log: id, Checkpoint: new("")}.encode()
		if err != nil {
			return err
		}
		added[end+len(added)] = text
	}
	return all.flush(added)
}

// A stateSlot is where one log's state is stored.
type stateSlot struct {
	table *table
	index int
	id    stateID
	// stored is the state as last written, and is longer than a sector if that has spilled.
	stored []byte
}

func (slot *stateSlot) spillPath() string {
	return filepath.Join(filepath.Dir(slot.table.path), fmt.Sprintf("%d.json", slot.index))
}

// open returns a log's state, and the slot for its next.
func (all *states) open(origin string) (s state, slot *stateSlot, err error) {
	index, found := all.places[newStateID(origin)]
	if !found {
		return s, nil, fmt.Errorf("%s has no whole line of the format %s for it", all.path, stateFormat)
	}
	slot = &stateSlot{all.table, index, newStateID(origin), bytes.Clone(all.content[index*sector:][:sector])}
	path := all.path
	if err = textfile.UnmarshalFormat(slot.stored, stateFormat, &s); err == nil && s.Spilled {
		path = slot.spillPath()
		s = state{}
		if slot.stored, err = os.ReadFile(path); err != nil {
			return s, nil, err
		}
		err = textfile.UnmarshalFormat(slot.stored, stateFormat, &s)
	}
	if err == nil && (s.Checkpoint == nil || s.Log != slot.id || (path != all.path) != (len(slot.stored) > sector)) {
		err = errors.New("it is not as the witness writes it")
	}
	if err != nil {
		return s, nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, slot, nil
}

// write returns once the state is durable. A crash leaves the old state or the new.
func (slot *stateSlot) write(s state) error {
	s.Format = stateFormat
	s.Log = slot.id
	text, err := s.encode()
	if err != nil || bytes.Equal(text, slot.stored) {
		return err
	}
	hadSpilled := len(slot.stored) > sector
	if len(text) > sector {
		err = slot.spill(text, hadSpilled)
	} else if err = slot.table.write(slot.index, text); err == nil && hadSpilled {
		_ = os.Remove(slot.spillPath()) // Nothing points to it any more.
	}
	if err != nil {
		return fmt.Errorf("%w; fix the cause and start the witness again", err)
	}
	slot.stored = text
	return nil
}

func (slot *stateSlot) spill(text []byte, hadSpilled bool) error {
	if err := disk.Replace(slot.spillPath(), text, disk.PrivateFile); err != nil || hadSpilled {
		return err
	}
	pointer, err := state{Format: stateFormat, Log: slot.id, Spilled: true}.encode()
	if err != nil {
		return err
	}
	return slot.table.write(slot.index, pointer)
}
