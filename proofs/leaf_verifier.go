package proofs

import "sync"

// A LeafVerifier is Trust.VerifyLeaf for many leaves: it checks the signatures of each proof's
// checkpoint once. It is safe for concurrent use.
type LeafVerifier struct {
	trust *Trust
	// caches has a *lockedCache for each checkpoint, so that different ones are opened side by side.
	caches sync.Map
}

type lockedCache struct {
	mu    sync.Mutex
	heads headCache
}

// NewLeafVerifier returns a LeafVerifier that has opened no checkpoint yet.
func NewLeafVerifier(trust *Trust) *LeafVerifier { return &LeafVerifier{trust: trust} }

// Verify is Trust.VerifyLeaf.
func (v *LeafVerifier) Verify(leafHash Hash, proof Inclusion, earlier *EarlierHead) (Logged, error) {
	stored, _ := v.caches.LoadOrStore(string(proof.Checkpoint), &lockedCache{heads: newHeadCache(v.trust)})
	cache := stored.(*lockedCache)
	cache.mu.Lock()
	defer cache.mu.Unlock()
	return verifyLeaf(cache.heads, leafHash, proof, earlier)
}
