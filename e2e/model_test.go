package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
)

var (
	modelSeeds     = flag.Int("model.seeds", 2*len(cheats), "how many lives of a log TestALogsLife lives")
	modelFirstSeed = flag.Int("model.first", 0, "the seed of the first")
)

// TestALogsLife lives a log's life at random, through the real programs. In a life with an even seed
// everyone is honest: no command may give 1, and in the end every check must give 0. In the others
// one party cheats once, life goes on, and the check that is meant to catch the cheat must not give 0.
func TestALogsLife(t *testing.T) {
	t.Parallel()
	for seed := *modelFirstSeed; seed < *modelFirstSeed+*modelSeeds; seed++ {
		name := "honest"
		var cheat *cheat
		if seed%2 == 1 {
			cheat = &cheats[seed/2%len(cheats)]
			name = cheat.name
		}
		t.Run(fmt.Sprint(seed, " ", name), func(t *testing.T) {
			live(newLife(t, rand.New(rand.NewPCG(uint64(seed), 0))), cheat)
		})
	}
}

const stepsInALife = 12

func live(l *life, cheat *cheat) {
	l.book()
	cheatAt := l.random.IntN(stepsInALife)
	var isCaught func()
	for step := range stepsInALife {
		if cheat != nil && step == cheatAt {
			l.t.Log("cheat:", cheat.name)
			l.cheated = true
			isCaught = cheat.commit(l)
		}
		next := lifeSteps[l.random.IntN(len(lifeSteps))]
		l.t.Log("step:", next.name)
		next.take(l)
	}
	l.settle()
	l.auditInSteps()
	if cheat != nil {
		isCaught()
		return
	}
	l.checkEverythingHolds()
}
