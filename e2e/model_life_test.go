package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/rig"
	"rlog/proofs"
	"rlog/witness"
)

// A life is a consortium at work: logs, witnesses, two members, an auditor and customers.
type life struct {
	*world
	random *rand.Rand
	pool   []*rig.Witness
	// logs holds the sealed log, if there is one, and then the one in use.
	logs    []*lifeLog
	members []*lifeMember
	// cheated says that some verdict may now be 1.
	cheated bool
	// audited holds the lines that the auditor's state has been shown, and cheatIsOut says that a cheat's files are too.
	audited    map[string]bool
	cheatIsOut bool

	serial   int
	bookings []lifeBooking
	proofs   []lifeProof
	archives []lifeArchive
	// marks are times that have passed, and that the log has been cosigned after.
	marks []string
}

type lifeLog struct {
	dir       string
	vkey      proofs.VKey
	witnesses []*rig.Witness
	server    *procs.Server // nil while only commands use the directory
}

type lifeMember struct {
	name, key string
	// identity, if set, is the key that grants and ends the others.
	identity string
	// file is the chain that rlog sign writes, and state the proxy's directory.
	file, state string
	proxy       *lifeProxy
}

type lifeBooking struct {
	id     string
	member *lifeMember
	log    *lifeLog
	erased bool
}

type lifeProof struct {
	file string
	log  *lifeLog
}

// A lifeArchive is what an auditor keeps of a closed period.
type lifeArchive struct {
	trust, to string
	exports   []string
}

var lifeSteps = []struct {
	name string
	take func(*life)
}{
	{"book", (*life).book}, {"book", (*life).book}, {"record", (*life).record}, {"record", (*life).record},
	{"restart", (*life).restart}, {"rotate", (*life).rotate}, {"change witnesses", (*life).changeWitnesses},
	{"erase", (*life).erase}, {"seal", (*life).seal}, {"close a period", (*life).closePeriod},
	{"prove", (*life).prove}, {"look", (*life).look},
	{"audit in steps", (*life).auditInSteps}, {"audit in steps", (*life).auditInSteps},
	{"state that a booking is complete", (*life).stateComplete},
}

func newLife(t *testing.T, random *rand.Rand) *life {
	l := &life{world: newWorld(t), random: random, pool: rig.NewWitnesses(t, 6), audited: map[string]bool{}}
	l.write("calls.cedar", []byte("permit (principal, action, resource);\n"))
	for _, name := range []string{"contoso", "fabrikam"} {
		l.members = append(l.members,
			&lifeMember{name: name, key: l.newKey(), file: name + ".jsonl", state: name + ".state"})
	}
	l.members[1].identity = l.newKey()
	l.startLog(l.newName("log"))
	l.updateTrust()
	return l
}

func (l *life) newName(prefix string) string {
	l.serial++
	return fmt.Sprint(prefix, "-", l.serial)
}

func (l *life) newKey() string {
	name := l.newName("key")
	l.write(name+".pub", []byte(publicKey(name)))
	return l.write(name, testkit.Key(name).JWK())
}

func (l *life) log() *lifeLog { return l.logs[len(l.logs)-1] }

func pick[T any](l *life, from []T) T { return from[l.random.IntN(len(from))] }

func (l *life) coin() bool { return l.random.IntN(2) == 0 }

// among runs rlog, which must end with one of the codes.
func (l *life) among(codes []int, args ...string) outcome {
	l.t.Helper()
	result, err := procs.Run(l.command("rlog", args...))
	testkit.NoError(l.t, err)
	o := outcome{result, l.t, "rlog " + strings.Join(args, " ")}
	if !slices.Contains(codes, result.Code) {
		o.fatalf("exit code %d, want one of %v", result.Code, codes)
	}
	return o
}

// accuses runs a check that must not pass.
func (l *life) accuses(args ...string) outcome {
	l.t.Helper()
	return l.among([]int{1, 3}, args...)
}

// blamesNobody runs a check that may be unproven for now.
func (l *life) blamesNobody(args ...string) {
	l.t.Helper()
	if l.cheated {
		l.among([]int{0, 1, 3}, args...)
	} else {
		l.among([]int{0, 3}, args...)
	}
}

func (l *life) startLog(dir string) {
	vkey := l.rlog(0, "init", "--log", dir, "--origin", dir+".example").only()
	log := &lifeLog{dir: dir, vkey: proofs.VKey(vkey)}
	l.logs = append(l.logs, log)
	for _, w := range l.pool {
		testkit.NoError(l.t, witness.AddLog(w.Dir, log.vkey, ""))
	}
	if l.coin() {
		log.server = l.serve("rlog", "--log", dir)
	}
	l.changeWitnesses()
	for _, m := range l.members {
		l.rlog(0, "member", "add", "--log", dir, "--out", dir+"."+m.name+".token", m.name)
		if m.identity != "" {
			l.rlog(0, "key", "add", "--log", dir, "--member", m.name, "--role", "identity", m.identity+".pub")
		}
		l.rlog(0, append(m.keyCommand("add", log), m.toAdd(m.key))...)
	}
}

// keyCommand starts a command that changes a member's keys, on the word of its identity key if it has one.
func (m *lifeMember) keyCommand(verb string, log *lifeLog) []string {
	command := []string{"key", verb, "--log", log.dir, "--member", m.name}
	if m.identity != "" {
		command = append(command, "--identity", m.identity)
	}
	return command
}

// toAdd returns the file by which a key is added. One that is granted must countersign.
func (m *lifeMember) toAdd(key string) string {
	if m.identity != "" {
		return key
	}
	return key + ".pub"
}

func (l *life) changeWitnesses() {
	pool := slices.Clone(l.pool)
	l.random.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
	l.useWitnesses(l.log(), pool[:1+l.random.IntN(4)])
}

func (l *life) useWitnesses(log *lifeLog, witnesses []*rig.Witness) {
	var processes []*witnessProcess
	for i, w := range witnesses {
		processes = append(processes, &witnessProcess{&procs.Server{URL: w.URL}, fmt.Sprint("w", i), string(w.VKey())})
	}
	l.setWitnesses(log.dir, 2*len(witnesses)/3+1, processes...)
	log.witnesses = witnesses
}

func (l *life) updateTrust() {
	l.t.Helper()
	for _, log := range l.logs {
		l.rlog(0, "trust", "--log", log.dir, "--out", "trust", "--update")
	}
}

// sign adds a new booking to a chain, and returns its id.
func (l *life) sign(key, file string) string {
	id := l.newName("BK")
	call := fmt.Sprintf(`{"tool_name":"book","booking_id":%q,"tool_args":{"to":"LHR"},"result":"ok"}`, id)
	l.withStdin([]byte(call)).rlog(0, "sign", "--key", key, "--out", file, "-")
	return id
}

var pinAdvice = regexp.MustCompile(`run: rlog (trust .*)`)

// book signs and logs a booking: as a leaf or whole, and through the directory or over HTTP.
func (l *life) book() {
	m := pick(l, l.members)
	log := l.log()
	id := l.sign(m.key, m.file)
	lines := strings.Split(strings.TrimSpace(string(l.read(m.file))), "\n")
	add := []string{"add", l.write("last.json", []byte(lines[len(lines)-1])), fmt.Sprint("--keep=", l.coin())}
	l.bookings = append(l.bookings, lifeBooking{id: id, member: m, log: log})
	if log.server == nil || l.coin() {
		l.rlog(0, append(add, "--log", log.dir)...)
		return
	}
	token := []string{"--token-file", log.dir + "." + m.name + ".token"}
	add = slices.Concat(add, token, []string{"--log", log.server.URL})
	if o := l.among([]int{0, 3}, add...); o.Code == 3 {
		o.prints("weaker-policy")
		l.rlog(0, slices.Concat(strings.Fields(pinAdvice.FindStringSubmatch(o.Stderr)[1]), token)...)
		l.rlog(0, add...)
	}
}

// record sends calls through a member's proxy, and mostly leaves it running.
func (l *life) record() {
	m := pick(l, l.members)
	if m.proxy == nil {
		m.proxy = l.startProxy(m)
	}
	for range 1 + l.random.IntN(2) {
		id := l.newName("BK")
		m.proxy.call(id)
		l.bookings = append(l.bookings, lifeBooking{id: id, member: m, log: l.log()})
	}
	if l.random.IntN(4) == 0 {
		l.stopProxy(m)
	}
}

func (l *life) restart() {
	log := pick(l, l.logs)
	switch {
	case log.server == nil:
	case l.coin():
		log.server.Stop()
	default:
		log.server.Kill()
	}
	log.server = nil
	if l.coin() {
		log.server = l.serve("rlog", "--log", log.dir)
	}
}

func (l *life) rotate() {
	m := pick(l, l.members)
	next := l.newKey()
	rotate := append(m.keyCommand("rotate", l.log()), m.key+".pub", m.toAdd(next))
	if m.proxy != nil && l.coin() {
		l.write(m.proxy.keyFile, l.read(next))
	} else {
		l.stopProxy(m)
		rotate = append(rotate, "--wait", "0s")
	}
	l.rlog(0, rotate...)
	m.key = next
	if m.identity == "" { // An identity key spares verifiers that.
		l.updateTrust()
	}
}

func (l *life) erase() {
	b := &l.bookings[l.random.IntN(len(l.bookings))]
	erase := []string{"erase", "--log", b.log.dir, "--where", "booking_id=" + b.id, "--kept", "--member", b.member.name}
	if !b.erased {
		b.erased = true
		l.rlog(0, append(erase, l.filesOf(b.member)...)...)
	}
}

func (l *life) seal() {
	if len(l.logs) > 1 {
		return
	}
	for _, m := range l.members {
		l.stopProxy(m)
	}
	old := l.log()
	l.startLog(l.newName("log"))
	l.rlog(0, "seal", "--log", old.dir, "--successor", string(l.log().vkey), old.dir+".example")
	l.updateTrust()
}

// mark returns the time now, once the logs have been cosigned after it.
func (l *life) mark() string {
	for _, m := range l.members {
		l.flush(m)
	}
	mark := time.Now().UTC().Format(time.RFC3339)
	rig.NextSecond()
	l.book() // A served log that is idle is cosigned only once a minute.
	l.marks = append(l.marks, mark)
	return mark
}

func (l *life) closePeriod() {
	archive := lifeArchive{to: l.mark(), trust: l.newName("trust")}
	l.updateTrust()
	l.rlog(0, "trust", "--from", "trust", "--out", archive.trust)
	for _, log := range l.logs {
		export := l.newName("export")
		l.rlog(0, "export", "--log", log.dir, "--all", "--out", export)
		archive.exports = append(archive.exports, export)
	}
	for _, m := range l.members {
		for _, file := range append(l.filesOf(m), l.statementsOf(m)...) {
			l.run(0, "cp", "-r", file, l.path(archive.trust+"."+file))
		}
	}
	l.archives = append(l.archives, archive)
}

func (l *life) prove() {
	b := pick(l, l.bookings)
	l.flush(b.member)
	l.updateTrust()
	proof := lifeProof{l.newName("proof"), b.log}
	args := []string{
		"prove", "--log", b.log.dir, "--trust", "trust", "--where", "booking_id=" + b.id, "--out", proof.file,
	}
	l.rlog(0, append(args, l.filesOf(b.member)...)...)
	l.blamesNobody("verify", "--trust", "trust", proof.file)
	l.proofs = append(l.proofs, proof)
}

// look runs the checks that anyone may run at any moment, with a trust that may be out of date.
func (l *life) look() {
	m := pick(l, l.members)
	l.blamesNobody(l.audit(l.files())...)
	l.blamesNobody("fsck", "--log", l.log().dir)
	l.blamesNobody("status", "--log", l.log().dir)
	if len(l.filesOf(m)) > 0 {
		l.blamesNobody(l.monitor(m)...)
	}
}

func (l *life) filesOf(m *lifeMember) []string {
	return slices.DeleteFunc([]string{m.file, m.state}, func(name string) bool { return !l.exists(name) })
}

func (l *life) statementsOf(m *lifeMember) []string {
	return slices.DeleteFunc([]string{m.name + ".statements.jsonl"}, func(name string) bool { return !l.exists(name) })
}

func (l *life) files() (files []string) {
	for _, m := range l.members {
		files = append(files, l.filesOf(m)...)
	}
	return files
}

func (l *life) logFlags() (flags []string) {
	for _, log := range l.logs {
		flags = append(flags, "--log", log.dir)
	}
	return flags
}

func (l *life) audit(files []string, flags ...string) []string {
	return slices.Concat([]string{"audit", "--trust", "trust", "--accept-erasures"}, l.logFlags(), flags, files)
}

func (l *life) monitor(m *lifeMember) []string {
	monitor := []string{"monitor", "--trust", "trust", "--member", m.name, "--state", m.name + ".monitor"}
	return slices.Concat(monitor, []string{"--accept-erasures"}, l.logFlags(), l.filesOf(m))
}

// settle ends the recorders, and brings the trust up to date.
func (l *life) settle() {
	for _, m := range l.members {
		l.stopProxy(m)
	}
	l.updateTrust()
}

func (l *life) checkEverythingHolds() {
	l.rlog(0, l.audit(l.files())...)
	for _, m := range l.members {
		if l.exists(m.state) {
			l.rlog(0, l.audit(l.filesOf(m), "--member", m.name, "--policy", "calls.cedar")...)
		}
		if len(l.filesOf(m)) > 0 {
			l.rlog(0, l.monitor(m)...)
		}
	}
	for _, mark := range l.marks {
		l.rlog(0, l.audit(l.files(), "--to", mark)...)
		l.rlog(0, l.audit(l.files(), "--from", mark)...)
	}
	for _, proof := range l.proofs {
		l.blamesNobody("verify", "--trust", "trust", proof.file)
		l.rlog(0, "refresh", "--log", proof.log.dir, "--out", proof.file, proof.file)
		l.rlog(0, "verify", "--trust", "trust", proof.file)
	}
	for _, log := range l.logs {
		l.rlog(0, "fsck", "--log", log.dir)
	}
	for _, w := range l.pool {
		w.Answer(rig.Down)
	}
	for _, archive := range l.archives {
		l.rlog(0, l.auditArchive(archive)...)
	}
}

func (l *life) auditArchive(archive lifeArchive) []string {
	audit := []string{"audit", "--trust", archive.trust, "--accept-erasures", "--to", archive.to}
	for _, export := range archive.exports {
		audit = append(audit, "--log", export)
	}
	for _, entry := range testkit.Must(os.ReadDir(l.dir)) {
		if strings.HasPrefix(entry.Name(), archive.trust+".") {
			audit = append(audit, entry.Name())
		}
	}
	return audit
}
