package console

import (
	"errors"
	"slices"
	"strings"

	"rlog/receipts"
	"rlog/recorder/internal/roster"
)

// A person is an approver as all the directories' rosters have them together.
type person struct {
	roster.Approver
	// dirs are those in which the passkey counts. One that joined the console later needs a new confirmation.
	dirs []string
}

type people []*person

// people merges the rosters. A removal in any of them counts here for all.
func (c *Console) people() (people, error) {
	var all people
	for _, dir := range c.options.Dirs {
		listed, err := roster.Read(dir)
		if err != nil {
			return nil, err
		}
		for _, approver := range listed {
			p := all.find(approver.Key.Public)
			if p == nil {
				p = &person{Approver: approver}
				all = append(all, p)
			}
			p.take(approver.Standing, dir)
		}
	}
	return all, nil
}

func (p *person) take(standing roster.Standing, dir string) {
	switch {
	case p.Standing == roster.Removed, standing == roster.Removed:
		p.Standing = roster.Removed
		p.dirs = nil
	case standing == roster.Confirmed:
		p.Standing = roster.Confirmed
		p.dirs = append(p.dirs, dir)
	}
}

func (all people) find(key receipts.PublicKey) *person {
	i := slices.IndexFunc(all, func(p *person) bool { return p.Key.Public == key })
	if i < 0 {
		return nil
	}
	return all[i]
}

// ID names the passkey in paths.
func (p *person) ID() string { return p.Key.Public.Hash().String() }

// Code is what the owner and the approver compare, to be sure that nobody else used the link.
func (p *person) Code() string {
	id := strings.ToUpper(p.ID())
	return id[:4] + " " + id[4:8] + " " + id[8:12]
}

// enter writes an approver to every roster, and goes on past a failure so that a removal reaches all it can.
func (c *Console) enter(approver roster.Approver) error {
	var err error
	for _, dir := range c.options.Dirs {
		err = errors.Join(err, roster.Put(dir, approver))
	}
	return err
}
