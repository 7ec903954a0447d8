# Starts programs and prints how each start ended. A shell cannot do this: it reports exit(139) and
# a SIGSEGV alike. Needs only perl-base. The arguments are the seconds for each start, the folder
# for sample files, and then the starts, each a program and its arguments with a line end between them.
$| = 1;
my ($seconds, $samples, @starts) = @ARGV;
my ($kept_bytes, $most_bytes) = (8000, 1 << 22);
my $sample = "3 1 -2\ncaf\xc3\xa9 na\xc3\xafve \xe2\x82\xac\n0.1 0.7 -2.5 3e9\nthe quick brown fox\n4294967295\n";
my %hangs;

sub lay_out_samples {
    mkdir $samples;
    unlink map { "$samples/$_" } qw(in out);
    open my $file, '>', "$samples/in" or die "$samples: $!";
    print {$file} $sample;
    close $file;
    utime 1e9, 1e9, "$samples/in";
    return;
}

# Returns the status, or nothing if it is still running, after its two outputs.
sub start {
    my @words = @_;
    my (@from, @to);
    pipe $from[$_], $to[$_] or die "pipe: $!" for 0, 1;
    my $pid = fork // die "fork: $!";
    if (!$pid) {
        setpgrp;
        open STDIN,  '<',  "$samples/in" or die;
        open STDOUT, '>&', $to[0]        or die;
        open STDERR, '>&', $to[1]        or die;
        exec { $words[0] } @words;
        my ($why, $script) = "$!";
        my ($interpreter) = open($script, '<', $words[0]) ? (<$script> // '') =~ /^#!\s*(\S+)/ : ();
        print {*STDERR} 'cannot execute: ', ($interpreter ? "$interpreter: " : ''), "$why\n";
        exit 127;
    }
    close $_ for @to;
    my ($bytes, $status, @text) = (0, undef, '', '');
    eval {
        local $SIG{ALRM} = sub { die "limit\n" };
        alarm $seconds;
        my @open = (0, 1);
        while (@open && $bytes < $most_bytes) {
            my $ready = '';
            vec($ready, fileno $from[$_], 1) = 1 for @open;
            select $ready, undef, undef, undef;
            @open = grep {
                my $count = vec($ready, fileno $from[$_], 1) ? sysread $from[$_], my $chunk, 65536 : -1;
                if ($count && $count > 0) {
                    $bytes += $count;
                    $text[$_] = substr $text[$_] . $chunk, $_ ? -1000 : (0), $_ ? 1000 : $kept_bytes;
                }
                $count;
            } @open;
        }
        $status = $? if !@open && waitpid($pid, 0) == $pid;
        1;
    };
    alarm 0;
    # It may have died while a child of its own kept the pipe open. 1 is WNOHANG.
    $status = $? if !defined $status && waitpid($pid, 1) == $pid;
    kill 'KILL', -$pid;
    # A line that was cut would differ by where.
    $text[0] =~ s/[^\n]*\z// if length $text[0] == $kept_bytes && $text[0] =~ /\n/;
    return (@text, $status);
}

for my $index (0 .. $#starts) {
    my @words = split /\n/, $starts[$index];
    lay_out_samples();
    # A server would use up the limit at every start.
    my ($out, $err, $status) = ($hangs{ $words[0] } // 0) < 3 ? start(@words) : ('', '');
    $hangs{ $words[0] }++ if !defined $status;
    my $end = !defined $status ? 'running 0' : $status & 127 ? 'signal ' . ($status & 127) : 'exit ' . ($status >> 8);
    print "start $index $end\n", (map { "1 $_\n" } split /\n/, $out), map { "2 $_\n" } split /\n/, $err;
}
