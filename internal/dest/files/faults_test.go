package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"landfall/internal/dest"
	"landfall/internal/fault"
	"landfall/internal/ledger"
	"landfall/internal/record"
	"landfall/internal/store"
	"landfall/internal/store/storetest"
)

// A scene is a folder with the rows 1, 2 and 3 in it, and a commit to make there.
type scene struct {
	name    string
	options Options
	before  func(site, ...int)
	commit  func(*worker) dest.Commit
	after   []int
}

var scenes = []scene{
	{"append", appending, site.append, func(w *worker) dest.Commit { return w.prepare(p0, 4, 5) }, []int{1, 2, 3, 4, 5}},
	{"replace", replacing, site.replace, func(w *worker) dest.Commit { return w.overwrite(4, 5) }, []int{4, 5}},
	{"truncate", appending, site.append, func(w *worker) dest.Commit { return w.overwrite(4, 5) }, []int{4, 5}},
}

// eachCall runs a test for each scene and each call of the store, until it says that it reached no such call.
func eachCall(t *testing.T, test func(s site, sc scene, w *worker, call int) (reached bool)) {
	for _, sc := range scenes {
		t.Run(sc.name, func(t *testing.T) {
			t.Parallel()
			call := 0
			for reached := true; reached; {
				call, reached = call+1, false
				t.Run(fmt.Sprint(call), func(t *testing.T) {
					s := newSite(t)
					sc.before(s, 1, 2, 3)
					reached = test(s, sc, s.start(sc.options), call)
				})
			}
			if call < 8 {
				t.Errorf("only %d calls were tried", call)
			}
		})
	}
}

func TestARepeatedCommitOutlastsAnyFailure(t *testing.T) {
	for _, after := range []bool{false, true} {
		eachCall(t, func(s site, sc scene, w *worker, call int) bool {
			w.store.SetCue(storetest.FailCall(call, after))
			c := sc.commit(w)
			if err := w.commit(c); err != nil {
				if errors.Is(err, fault.ErrFinal) || errors.Is(err, ledger.ErrConflict) {
					s.Fatalf("an outage gave %v", err)
				}
				must(s, w.commit(c))
			}
			s.expect(sc.after...)
			return len(w.store.Calls()) >= call
		})
	}
}

func TestTheNextRunFinishesAfterACrashAtAnyCall(t *testing.T) {
	eachCall(t, func(s site, sc scene, w *worker, call int) bool {
		c, before := sc.commit(w), w.head.Ledger.Positions[p0].Offset
		w.store.SetCue(func(c storetest.Call, do func() error) error {
			if c.Number >= call {
				return storetest.ErrInjected
			}
			return do()
		})
		_ = w.commit(c)
		seen, want := s.seen(), []int{1, 2, 3}
		equal(s, "numbers in sight, less doubles", slices.Compact(slices.Clone(seen)), seen)
		if s.open(appending).refresh().head.Ledger.Positions[p0].Offset > before {
			want = sc.after
		}
		s.expectRows(want...)
		equal(s, "numbers in sight after a mere look", s.seen(), seen)
		s.start(appending)
		s.expect(want...)
		return len(w.store.Calls()) >= call
	})
}

// freeze stops a worker's commit just before the first call that at picks, runs meanwhile, and lets it go on.
func (w *worker) freeze(c dest.Commit, at func(storetest.Call) bool, meanwhile func()) (reached bool, err error) {
	frozen, thaw, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	var mu sync.Mutex
	w.store.SetCue(func(call storetest.Call, do func() error) error {
		mu.Lock()
		defer mu.Unlock()
		if !reached && at(call) {
			reached = true
			close(frozen)
			<-thaw
		}
		return do()
	})
	go func() { done <- w.commit(c) }()
	select {
	case err := <-done:
		return false, err
	case <-frozen:
	}
	func() {
		defer close(thaw)
		meanwhile()
	}()
	err = <-done
	return true, err
}

func TestAFrozenWorkerCannotUndoAReplace(t *testing.T) {
	// The same rows again make the same bytes, which pass for the earlier run's.
	for _, numbers := range [][]int{{1, 2, 3}, {9}} {
		eachCall(t, func(s site, sc scene, w *worker, call int) bool {
			reached, err := w.freeze(sc.commit(w), func(c storetest.Call) bool { return c.Number >= call }, func() { s.replace(numbers...) })
			if !errors.Is(err, ledger.ErrConflict) {
				must(s, err)
			}
			if reached {
				s.expect(numbers...)
			}
			return reached
		})
	}
}

func TestAFrozenWorkerLandsOnceOrNotAtAll(t *testing.T) {
	for call, reached := 1, true; reached; call++ {
		s := newSite(t)
		w := s.start(appending)
		var err error
		reached, err = w.freeze(w.prepare(p0, 1, 2), func(c storetest.Call) bool { return c.Number >= call }, func() { s.append(3) })
		switch {
		case errors.Is(err, ledger.ErrConflict):
			s.expect(3)
		case reached:
			must(t, err)
			s.expect(1, 2, 3)
		}
		equal(t, "staging", s.staging(), s.all()[:0])
	}
}

// A copy that has read its source can still land after the source is deleted.
func TestACopyThatLandsLateIsUndone(t *testing.T) {
	for _, sc := range scenes {
		s := newSite(t)
		sc.before(s, 1, 2, 3)
		w := s.start(sc.options)
		c := sc.commit(w)
		var once sync.Once
		w.store.SetCue(func(call storetest.Call, do func() error) error {
			err := do()
			if call.Method == "Publish" && err == nil {
				once.Do(func() {
					copied := s.read(call.Name)
					s.replace(9)
					s.write(call.Name, copied)
				})
			}
			return err
		})
		must(t, w.commit(c))
		s.expect(9)
	}
}

func TestAnIdleWorkerFinishesWhatADeadOneRecorded(t *testing.T) {
	s := newSite(t)
	dead, idle := s.start(appending), s.start(appending)
	c := dead.prepare(p0, 1)
	dead.dieAt("Publish")
	_ = dead.commit(c)
	equal(t, "files", len(s.names()), 0)
	idle.refresh()
	s.expect(1)
	equal(t, "staged files", len(s.staging()), 0)
}

func TestMissingStagingIsAnError(t *testing.T) {
	s := newSite(t)
	w := s.start(appending)
	c := w.prepare(p0, 1)
	w.dieAt("Publish")
	_ = w.commit(c)
	name := s.staging()[0]
	text := s.read(name)
	must(t, os.Remove(filepath.Join(s.dir, name)))
	refused(t, s.open(appending).table.Check(t.Context()), "went missing")
	s.write(name, text)
	s.start(appending)
	s.expect(1)
}

func TestFilesThatWereTakenAwayStayAway(t *testing.T) {
	s := newSite(t)
	w := s.start(appending)
	c := w.prepare(p0, 1)
	w.dieAt("Delete")
	must(t, w.commit(c))
	must(t, os.Remove(filepath.Join(s.dir, s.names()[0])))
	s.append(2)
	s.expect(2)
	equal(t, "staged files", len(s.staging()), 0)
}

func TestOldStagingIsSwept(t *testing.T) {
	s := newSite(t)
	s.start(appending).prepare(p1, 1)
	old, then := filepath.Join(s.dir, s.staging()[0]), time.Now().Add(-8*24*time.Hour)
	must(t, os.Chtimes(old, then, then))
	slow := s.start(appending)
	c := slow.prepare(p1, 2)
	s.append(3)
	equal(t, "staged files", len(s.staging()), 1)
	must(t, slow.commit(c))
	s.expect(2, 3)
}

func TestOldLeftoversAreSweptAndLiveLettersKept(t *testing.T) {
	s := newSite(t)
	withLetter := func(w *worker) dest.Commit {
		c := w.prepare(p0)
		staged, err := w.table.Stage(t.Context(), time.Now(), nil, []record.DeadLetter{{Partition: p0, Reason: "bad"}})
		must(t, err)
		c.Staged = []dest.Staged{staged}
		return c
	}
	// Enough letters for an index file, and then those of a second pipeline.
	first, second := s.start(appending), s.open(appending)
	for range 65 {
		must(t, first.commit(withLetter(first)))
	}
	second.table = New(second.store, appending, "second")
	must(t, second.refresh().commit(dest.Commit{ID: "start", Base: plain, Schema: plain,
		Change: ledger.Change{NewGeneration: "g", To: ledger.Positions{p0: {}}}}))
	must(t, second.commit(withLetter(second)))
	s.write("_landfall/x-files/notes", "somebody else's")
	kept := s.all()

	withLetter(first)
	for _, folder := range []string{"", "staging/", "dead/", "index/"} {
		s.write("_landfall/x-files/"+folder+store.TempPrefix+"killed", "half")
	}
	then := time.Now().Add(-8 * 24 * time.Hour)
	for _, name := range s.all() {
		must(t, os.Chtimes(filepath.Join(s.dir, name), then, then))
	}
	s.append(1)
	equal(t, "files", s.all(), append(kept, s.names()...))
}

func TestAnUnreadableLedgerIsAnError(t *testing.T) {
	const name = "_landfall/x-files/ledger"
	s := newSite(t)
	s.append(1)
	good := s.read(name)
	for text, words := range map[string]string{
		"":                 "damaged",
		good[:len(good)/2]: "damaged",
		`{"version":1}`:    "damaged",
		strings.Replace(good, `"long"`, `"huge"`, 1):           "unknown type",
		strings.Replace(good, `"version":1`, `"version":9`, 1): "Upgrade",
	} {
		s.write(name, text)
		_, err := s.open(appending).table.Head(t.Context())
		refused(t, err, words)
	}
}

func TestACommitTakesFiveCallsHoweverLongTheHistory(t *testing.T) {
	s := newSite(t)
	w := s.start(appending)
	numbers := make([]int, 200)
	for i := range numbers {
		numbers[i] = i
	}
	must(t, w.commit(w.prepare(p0, numbers[:199]...)))
	w.store.SetCue(nil)
	must(t, w.commit(w.prepare(p0, 199)))
	var methods []string
	for _, call := range w.store.Calls() {
		methods = append(methods, call.Method)
	}
	equal(t, "calls", methods, []string{"Put", "Swap", "Publish", "Swap", "Delete"})
	s.expect(numbers...)
	s.replace(7)
	s.expect(7)
}
