package certs

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"strings"
)

const gossipKeySize = 32

var errWrongGossipKey = errors.New("its gossip is not encrypted with a key in this node's " + gossipKeyFile)

// Seal encrypts a UDP packet with the first gossip key, in AES-GCM.
func (f *Folder) Seal(packet []byte) []byte {
	return f.current.Load().gossipKeys[0].Seal(nil, nil, packet, nil)
}

// Unseal returns the content of a packet that any of the gossip keys has sealed.
func (f *Folder) Unseal(packet []byte, from net.Addr) ([]byte, bool) {
	for _, key := range f.current.Load().gossipKeys {
		if content, err := key.Open(nil, nil, packet, nil); err == nil {
			return content, true
		}
	}
	f.complaints.about(nodeFailure, from, errWrongGossipKey)
	return nil, false
}

func newGossipKey() ([]byte, error) {
	key := make([]byte, gossipKeySize)
	_, err := rand.Read(key)
	return append(base64.StdEncoding.AppendEncode(nil, key), '\n'), err
}

func parseGossipKeys(text []byte) (keys []cipher.AEAD, err error) {
	for i, field := range strings.Fields(string(text)) {
		secret, err := base64.StdEncoding.DecodeString(field)
		if err != nil || len(secret) != gossipKeySize {
			return nil, fmt.Errorf("key %d of %s is not %d bytes in base64", i+1, gossipKeyFile, gossipKeySize)
		}
		block, err := aes.NewCipher(secret)
		if err != nil {
			return nil, err
		}
		key, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New(gossipKeyFile + " is empty")
	}
	return keys, nil
}
