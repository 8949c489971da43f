- op: first
﻿- op: second
