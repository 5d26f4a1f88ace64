SELECT namecheck_mirror_poll(:cursor, 'mirrored');
