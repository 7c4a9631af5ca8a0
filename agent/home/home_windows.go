package home

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// usual is in the local part of the profile. The roaming part would give several machines one identity.
func usual() (Home, error) {
	local, err := os.UserCacheDir()
	return At(filepath.Join(local, "zing")), err
}

// User is the account that this process runs as.
func User() (*windows.SID, error) {
	account, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return account.User.Sid, nil
}

// makePrivate closes a new or empty folder, and all that is made in it, to all but its owner and the system.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return err
	}
	user, err := User()
	if err != nil {
		return err
	}
	security, err := windows.SecurityDescriptorFromString(fmt.Sprintf("D:P(A;OICI;FA;;;%s)(A;OICI;FA;;;SY)", user))
	if err != nil {
		return err
	}
	access, _, err := security.DACL()
	if err == nil {
		err = windows.SetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT,
			windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, access, nil)
	}
	if err != nil {
		return fmt.Errorf("can't keep other users out of %s: %w", dir, err)
	}
	return nil
}

// isRemote is false, as the usual folder never is.
func isRemote(string) (bool, error) { return false, nil }
