package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
)

const secretSize = 16

func newSecret() []byte {
	secret := make([]byte, secretSize)
	rand.Read(secret)
	return secret
}

// Seal returns a cipher for bytes that the role must hand back to some node, but may neither read nor make up.
func (r *Rights) Seal() (cipher.AEAD, error) {
	block, err := aes.NewCipher(r.role.Secret)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
