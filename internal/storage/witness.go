package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble takes damage in its manifest for the end of it. It would open the store as it once was, and delete all newer files.
// So a witness file tells how much of the manifest was synced, and the hash of that. Without a whole witness, nothing is checked.
const (
	manifestPrefix = "MANIFEST-"
	witnessFile    = "WITNESS"
	witnessFormat  = "%s %d %x\n"
)

// startAnew is the remedy for damage that a node cannot mend.
const startAnew = "In a cluster, replace this node: start it with an empty data folder and --replace. Otherwise restore a snapshot into an empty one"

// witnessedFile is a manifest that is being written.
type witnessedFile struct {
	*guardedFile
	length int64
	hash   *xxhash.Digest
}

func newWitnessedFile(file *guardedFile) *witnessedFile {
	return &witnessedFile{guardedFile: file, hash: xxhash.New()}
}

func (f *witnessedFile) Write(data []byte) (int, error) {
	n, _ := f.hash.Write(data) // It cannot fail.
	f.length += int64(n)
	return f.guardedFile.Write(data)
}

func (f *witnessedFile) Sync() error {
	err := f.guardedFile.Sync()
	if disk := f.disk; disk.failure() == nil {
		// If this fails, the witness is missing, cut short, or the last one, which is still true.
		_ = WriteFile(disk.FS, disk.PathJoin(disk.dir, witnessFile), fmt.Appendf(nil, witnessFormat, disk.PathBase(f.path), f.length, f.hash.Sum64()))
	}
	return err
}

// checkManifest refuses a store whose manifest is not as it was written. Names are the files in dir.
func checkManifest(disk vfs.FS, dir string, names []string) error {
	store, err := pebble.Peek(dir, disk)
	switch {
	case err != nil:
		return err
	case !store.Exists && slices.ContainsFunc(names, isSSTable):
		return fmt.Errorf("%s holds data, but the file that names its manifest is missing. %s", dir, startAnew)
	case !store.Exists:
		return nil
	}
	witness, err := disk.Open(disk.PathJoin(dir, witnessFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer witness.Close()
	line, err := io.ReadAll(io.LimitReader(witness, 128))
	var name string
	var length int64
	var sum uint64
	_, _ = fmt.Sscanf(string(line), witnessFormat, &name, &length, &sum) // The next line sees whether it was whole.
	if err != nil || string(line) != fmt.Sprintf(witnessFormat, disk.PathBase(store.ManifestFilename), length, sum) {
		return err
	}
	manifest, err := disk.Open(store.ManifestFilename)
	if err != nil {
		return fmt.Errorf("%w. %s", err, startAnew)
	}
	defer manifest.Close()
	hash := xxhash.New()
	if _, err := io.Copy(hash, io.LimitReader(manifest, length)); err != nil || hash.Sum64() == sum {
		return err
	}
	return fmt.Errorf("the file %s, which lists its data files, is damaged or cut short. %s", store.ManifestFilename, startAnew)
}
