/*
 * A umask such as 177, which a script may set before it handles secrets, would make directories
 * that not even their owner can enter. They would outlast the call, and spoil the later ones.
 */
#pragma once

/* Makes the umask take no permission from the owner. */
void umask_spare_owner(void);

/* Gives the caller's umask back, if it was changed, for a program that is about to be run. */
void umask_restore(void);
