package certs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const folderMode, secretMode, publicMode fs.FileMode = 0o700, 0o600, 0o644

// exists is true where it cannot tell, so that the next use of the file reports why.
func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// keepOrCreate writes a secret, unless its file is there.
func keepOrCreate(dir, name string, secret func() ([]byte, error)) error {
	if exists(dir, name) {
		return nil
	}
	content, err := secret()
	if err != nil {
		return err
	}
	return create(dir, name, content, secretMode)
}

// create fails if the file is there, even if another process has just made it.
func create(dir, name string, content []byte, mode fs.FileMode) error {
	return write(dir, name, content, mode, os.Link)
}

func replace(dir, name string, content []byte) error {
	return write(dir, name, content, publicMode, os.Rename)
}

// write gives a file its name only once it is whole and synced. It is never open to more readers than mode allows.
func write(dir, name string, content []byte, mode fs.FileMode, publish func(from, to string) error) error {
	draft, err := os.CreateTemp(dir, "."+name+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return publish(draft.Name(), filepath.Join(dir, name))
}
